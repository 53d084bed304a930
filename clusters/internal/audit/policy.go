// Package audit holds what both providers need for their API servers' audit logs.
package audit

// Policy records who called what, and leaves out the control plane's own calls.
// It keeps the body of each update and delete, which ties a version of an object
// to its writer, and shows a write that happened while no watch was open. Bodies
// can hold Secrets, so the log stays beside etcd's data and ends with the cluster.
const Policy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    users: [system:apiserver, system:kube-controller-manager, system:kube-scheduler, system:anonymous]
  - level: None
    userGroups: [system:nodes]
  - level: None
    nonResourceURLs: ["*"]
  - level: Metadata
    users: [skewwalk-admin, kubernetes-admin]
  - level: Metadata
    resources:
      - {group: "", resources: [events, "*/status"]}
      - {group: apps, resources: ["*/status"]}
      - {group: events.k8s.io}
      - {group: coordination.k8s.io}
      - {group: discovery.k8s.io}
  - level: RequestResponse
    verbs: [update, patch, delete, deletecollection]
  - level: Metadata
`
