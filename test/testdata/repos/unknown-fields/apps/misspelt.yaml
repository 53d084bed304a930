apiVersion: apps/v1
kind: Deployment
metadata: {name: misspelt, namespace: default}
spec:
  selector: {matchLabels: {app: misspelt}}
  template:
    metadata: {labels: {app: misspelt}}
    spec:
      containers:
        - name: app
          image: registry.example.com/app:1
          imagePulPolicy: Always
