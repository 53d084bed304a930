# A volume of a class that only a cloud has, and a device that only some nodes have.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store, namespace: data}
spec:
  serviceName: store
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers:
        - name: main
          image: skewwalk.local/agent:v1
          resources: {limits: {example.com/gpu: 1}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
