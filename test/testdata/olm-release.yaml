# The stand-in, dressed as a release of OLM that a user brings.
apiVersion: v1
kind: ServiceAccount
metadata: {name: olm-operator, namespace: olm}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: olm-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: olm-operator, namespace: olm}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: olm-operator, namespace: olm}
spec:
  selector:
    matchLabels: {app: olm-operator}
  template:
    metadata:
      labels: {app: olm-operator}
    spec:
      serviceAccountName: olm-operator
      containers:
        - name: main
          image: skewwalk.local/agent:v1
          args: [agent, olm]
          env:
            - {name: SKEWWALK_ADDON_NAMESPACE, value: olm}
            - {name: SKEWWALK_ADDON_HEALTH, value: ":8081"}
