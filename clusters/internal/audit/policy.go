// Package audit holds the audit policy that both providers give their API servers.
package audit

// Policy records who called what, which is all that finding deprecated calls
// takes. It records no bodies, so no Secret's value, and leaves out the
// control plane's own chatter.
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
`
