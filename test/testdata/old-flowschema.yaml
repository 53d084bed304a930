# This API version is deprecated in 1.29 and removed in 1.32.
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata:
  name: batch
spec:
  priorityLevelConfiguration: {name: workload-low}
  matchingPrecedence: 9000
