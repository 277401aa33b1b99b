---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: namespaceprofiles.federation.atoll.dev
spec:
  group: federation.atoll.dev
  names:
    categories:
    - atoll
    kind: NamespaceProfile
    listKind: NamespaceProfileList
    plural: namespaceprofiles
    shortNames:
    - nsprofile
    singular: namespaceprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.generation
      name: Generation
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NamespaceProfile is a baseline that FederatedNamespaces share by naming it
          in spec.profiles. Its faults show in their status. Deleting it removes
          nothing from the members.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is what the profile adds to each namespace that names
              it.
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: |-
                  annotations are set on the namespace. With those of the other profiles and
                  of the FederatedNamespace, they may take 128 KiB.
                maxProperties: 256
                type: object
              copies:
                description: copies are Secrets and ConfigMaps of the host to keep
                  in the namespace.
                items:
                  description: |-
                    Copy names a Secret or a ConfigMap on the host, which is kept current in the
                    members under the same name. It must have the label atoll.dev/copy=true.
                  properties:
                    kind:
                      description: kind is Secret or ConfigMap. A service-account
                        token is never copied.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: name is its name, on the host and in the members.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: |-
                        namespace is the host namespace that holds it. Unset means the one that
                        has the name of the namespace it is copied to. A workload can name no other.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - kind
                - name
                x-kubernetes-list-type: map
              labels:
                additionalProperties:
                  type: string
                description: labels are set on the namespace. Keys under atoll.dev/
                  are reserved.
                maxProperties: 256
                type: object
              manifests:
                description: |-
                  manifests are objects to keep in the namespace, of the kinds in the
                  controller's --namespace-kinds and with no metadata.namespace. One that is
                  dropped here is deleted in the members at once. Each may take 256 KiB; a
                  namespace may have 250 manifests and copies, with 1 MiB of manifests.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              overrides:
                description: |-
                  overrides change objects in some members, in order, once all profiles and
                  the FederatedNamespace have been merged.
                items:
                  description: |-
                    Override changes one object in some members. It can't rename or move the
                    object, nor change a copy.
                  properties:
                    patch:
                      description: |-
                        patch is a strategic merge patch for a built-in kind, and a JSON merge
                        patch for any other. It may take 64 KiB and hold no null: use remove.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    placement:
                      description: |-
                        placement selects the members in which the override holds. Unset means
                        all.
                      properties:
                        clusterNames:
                          description: |-
                            clusterNames lists members by name. Unset means any; an empty list is
                            refused.
                          items:
                            maxLength: 50
                            minLength: 1
                            type: string
                          maxItems: 1000
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        clusterSelector:
                          description: |-
                            clusterSelector selects members by the labels of their Cluster. Unset or
                            empty means any.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        regions:
                          description: |-
                            regions selects members by status.region. Unset means any; an empty list is
                            refused.
                          items:
                            maxLength: 63
                            minLength: 1
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                      type: object
                    remove:
                      description: |-
                        remove lists fields to take out after the patch, as JSON pointers such as
                        /spec/hard/services. Each must exist.
                      items:
                        maxLength: 512
                        pattern: ^/
                        type: string
                      maxItems: 32
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    target:
                      description: |-
                        target names one of the manifests. Unset means the Namespace itself, of
                        which labels and annotations can be changed, but not by a workload.
                      properties:
                        kind:
                          description: kind is the manifest's kind, or Kind.group
                            where two groups share it.
                          maxLength: 317
                          minLength: 1
                          type: string
                        name:
                          description: name is the manifest's metadata.name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: an override needs patch or remove
                    rule: has(self.patch) || has(self.remove)
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
