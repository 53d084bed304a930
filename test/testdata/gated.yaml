# The chart's webhook judges every write of this.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gated
  labels: {gated: "true"}
---
# Its pods start only on a node that has the folder.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: picky
spec:
  selector:
    matchLabels: {app: picky}
  template:
    metadata:
      labels: {app: picky}
    spec:
      volumes:
        - {name: needed, hostPath: {path: /var/needed, type: Directory}}
      containers:
        - name: main
          image: skewwalk.local/agent:v1
          volumeMounts: [{name: needed, mountPath: /needed}]
---
apiVersion: v1
kind: Service
metadata:
  name: picky
spec:
  selector: {app: picky}
  ports: [{port: 80, targetPort: 8080}]
