apiVersion: apps/v1
kind: Deployment
metadata:
  name: homeless
spec:
  selector:
    matchLabels: {app: homeless}
  template:
    metadata:
      labels: {app: homeless}
    spec:
      nodeSelector: {disk: quantum}
      containers:
        - name: main
          image: skewwalk.local/agent:v1
---
apiVersion: v1
kind: Secret
metadata:
  name: login
stringData:
  password: correct-horse-battery
---
apiVersion: v1
kind: Secret
metadata:
  name: mistyped
stringData:
  pin: 86753091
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
      service: {namespace: default, name: gate}
    rules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}
