apiVersion: example.com/v1
kind: Widget
metadata: {name: empty}
spec: {size: 0}
