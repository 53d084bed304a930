# Every field of a version 1 plan. Each later release must read all of it.
schemaVersion: 1
name: everything
provider: kind
binaries: conda
nodeImage: build
from: "1.30"
to:
  - 1.31.4
pin:
  - worker-2/kubelet=1.29.4
controlPlanes: 3
workers: 4
nodes: last
strategy: in-place
noDrain: true
rollback: true
allowUnsupportedSkew: true
featureGates:
  ImageVolume: true
runtimeConfig:
  api/alpha: false
components:
  kubelet:
    featureGates:
      NodeSwap: false
    flags:
      - --v=4
kind:
  patches:
    - 'networking: {podSubnet: 10.200.0.0/16}'
  noCNI: true
  noKubeProxy: true
labelFilter: gc
focus:
  - orphan
skip:
  - restart
flakeAttempts: 2
addons:
  olm: existing
defects:
  - broker-lost-owner
workDir: /src
loadImages:
  - shop:dev
install:
  - name: shop
    namespace: shop
    files:
      - deploy
    kustomize:
      - overlay
  - name: cache
    helm:
      chart: redis
      release: cache
      repository: https://charts.example.com
      version: "1.10"
      values:
        - values.yaml
    upgrade:
      when: after
      helm:
        version: 2.0.0
  - name: seed
    setup: ./seed.sh
  - name: operator
    exec: ./operator
    serviceAccount: operator
checks:
  - ./smoke.sh
waivers:
  - result: StatefulSet/* is undisturbed
    versions: '>=1.34.0 <1.34.2'
    reason: known
probes:
  "off": true
  budgets:
    shop: 5s
  http:
    - name: shop
      service: web
      namespace: shop
      port: 8080
      path: /healthz
verify:
  watchNamespaces:
    - shop
  agentImage: agent:1
  disruptive: true
strict: true
failFast: true
failOnSkip: true
checkTimeout: 1m0s
stepTimeout: 2m0s
suiteTimeout: 3m0s
readyTimeout: 4m0s
drainTimeout: 5m0s
