# appArmorProfile is new in 1.30, so a 1.29 API server drops it from whatever it writes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: confined
spec:
  selector:
    matchLabels: {app: confined}
  template:
    metadata:
      labels: {app: confined}
    spec:
      securityContext:
        appArmorProfile: {type: RuntimeDefault}
      containers:
        - name: main
          image: skewwalk.local/agent:v1
