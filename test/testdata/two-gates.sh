#!/bin/sh
# Relies on two things that 1.34 changes, each through a feature gate of its own.
set -e
"$(dirname "$0")/changes/copy-a-pod.sh"
kept=$(kubectl -n default create --dry-run=server -o 'jsonpath={.spec.resources}' -f - <<POD
apiVersion: v1
kind: Pod
metadata: {name: sized}
spec:
  resources: {limits: {cpu: "1"}}
  containers: [{name: main, image: "skewwalk.local/agent:v1"}]
POD
)
test -z "$kept"
