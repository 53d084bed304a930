{{- $authority := genCA "gate" 2 }}
{{- $host := printf "gate.%s.svc" .Release.Namespace }}
{{- $serving := genSignedCert $host nil (list $host) 2 $authority }}
apiVersion: v1
kind: Secret
metadata:
  name: gate-{{ .Release.Revision }}
data:
  tls.crt: {{ b64enc $serving.Cert }}
  tls.key: {{ b64enc $serving.Key }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gate
spec:
  selector:
    matchLabels: {app: gate}
  template:
    metadata:
      labels: {app: gate}
    spec:
      volumes:
        - {name: tls, secret: {secretName: gate-{{ .Release.Revision }}}}
      containers:
        - name: main
          image: skewwalk.local/agent:{{ .Values.release }}
          args: [agent, webhook, /tls/tls.crt, /tls/tls.key]
          volumeMounts: [{name: tls, mountPath: /tls}]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: gate
spec:
  selector: {app: gate}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gate
webhooks:
  - name: gate.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      caBundle: {{ b64enc $authority.Cert }}
      service: {namespace: {{ .Release.Namespace }}, name: gate}
    objectSelector:
      matchLabels: {gated: "true"}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
