# From 1.33 a new StatefulSet's serviceName must be a DNS label. An old one is excused.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lax
spec:
  serviceName: not.a.label
  replicas: 0
  selector:
    matchLabels: {app: lax}
  template:
    metadata:
      labels: {app: lax}
    spec:
      containers:
        - name: main
          image: skewwalk.local/agent:v1
