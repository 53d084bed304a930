schemaVersion: 1
provider: existing
binaries: conda
nodeImage: build
controlPlanes: 1
workers: 2
nodes: each-hop
strategy: in-place
workDir: /home/user/shop
install:
  - name: manifests-1
    files:
      - untouched-workloads.yaml
      - shop.yaml
checks:
  - "true"
checkTimeout: 5m0s
stepTimeout: 10m0s
suiteTimeout: 20m0s
