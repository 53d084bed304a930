# go build -o bin/manager ./cmd && skewwalk run --newest --plan skewwalk.yaml
install:
  - kustomize: config/default
  - name: manager
    exec: bin/manager --health-probe-bind-address=0
    namespace: widgets-system
    serviceAccount: widgets-controller-manager
    serves: widgets-system/widgets-webhook-service
    # Where the manager has --webhook-port, pass it $SKEWWALK_WEBHOOK_PORT instead, and several walks can run at once.
    webhookPort: 9443
  - files: config/samples
refuse: config/refused
