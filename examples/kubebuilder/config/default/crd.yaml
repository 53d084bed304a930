apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
  annotations: {cert-manager.io/inject-ca-from: widgets-system/widgets-serving-cert}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: widgets-system, name: widgets-webhook-service, path: /convert}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            # The mutating webhook fills in the colour.
            spec: {type: object, required: [size, colour], properties: {size: {type: integer}, colour: {type: string}}}
            status: {type: object, properties: {observedGeneration: {type: integer}}}
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            # The mutating webhook fills in the colour.
            spec: {type: object, required: [length, colour], properties: {length: {type: integer}, colour: {type: string}}}
            status: {type: object, properties: {observedGeneration: {type: integer}}}
