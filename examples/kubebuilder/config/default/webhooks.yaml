apiVersion: v1
kind: Service
metadata: {name: widgets-webhook-service, namespace: widgets-system}
spec:
  selector: {control-plane: controller-manager}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: widgets-selfsigned, namespace: widgets-system}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: widgets-serving-cert, namespace: widgets-system}
spec:
  dnsNames: [widgets-webhook-service.widgets-system.svc]
  issuerRef: {name: widgets-selfsigned}
  secretName: webhook-server-cert
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: widgets
  annotations: {cert-manager.io/inject-ca-from: widgets-system/widgets-serving-cert}
webhooks:
  - name: mutate.widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: widgets-system, name: widgets-webhook-service, path: /mutate-example-com-v1-widget}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: widgets
  annotations: {cert-manager.io/inject-ca-from: widgets-system/widgets-serving-cert}
webhooks:
  - name: validate.widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: widgets-system, name: widgets-webhook-service, path: /validate-example-com-v1-widget}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]}]
