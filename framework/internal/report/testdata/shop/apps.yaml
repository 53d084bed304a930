{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: ledger, namespace: bank}}
