apiVersion: v1
kind: Namespace
metadata: {name: widgets-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: widgets-controller-manager, namespace: widgets-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: widgets-manager}
rules:
  - {apiGroups: [example.com], resources: [widgets], verbs: [get, list, watch]}
  - {apiGroups: [example.com], resources: [widgets/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: widgets-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: widgets-manager}
subjects: [{kind: ServiceAccount, name: widgets-controller-manager, namespace: widgets-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: widgets-controller-manager, namespace: widgets-system}
spec:
  selector: {matchLabels: {control-plane: controller-manager}}
  template:
    metadata: {labels: {control-plane: controller-manager}}
    spec:
      serviceAccountName: widgets-controller-manager
      containers:
        - name: manager
          image: controller:latest
          volumeMounts: [{name: certificates, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}]
      volumes: [{name: certificates, secret: {secretName: webhook-server-cert}}]
