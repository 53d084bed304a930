namespace: shop
namePrefix: test-
resources: [base]
configMapGenerator:
  - name: settings
    literals: [colour=green]
