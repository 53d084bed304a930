resources: [crd.yaml, manager.yaml, webhooks.yaml]
