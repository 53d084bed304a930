apiVersion: example.com/v1
kind: Widget
metadata: {name: new}
spec: {size: 1}
---
apiVersion: example.com/v1beta1
kind: Widget
metadata: {name: old}
spec: {length: 2}
