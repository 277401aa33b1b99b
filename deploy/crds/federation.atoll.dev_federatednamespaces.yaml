---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: federatednamespaces.federation.atoll.dev
spec:
  group: federation.atoll.dev
  names:
    categories:
    - atoll
    kind: FederatedNamespace
    listKind: FederatedNamespaceList
    plural: federatednamespaces
    shortNames:
    - fedns
    singular: federatednamespace
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Synced")].status
      name: Synced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].reason
      name: Reason
      type: string
    - jsonPath: .status.placed
      name: Placed
      type: integer
    - jsonPath: .status.synced
      name: In-Sync
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Synced")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          FederatedNamespace keeps a namespace of the same name in the members.
          Deleting it leaves the namespace in every member as it is.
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
            default: {}
            description: spec is the wished namespace. Unset means a bare namespace
              in every member.
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: |-
                  annotations are set on the namespace in each member, by the same rules as
                  labels. Together they may take 128 KiB.
                maxProperties: 256
                type: object
              conflictPolicy:
                default: Refuse
                description: |-
                  conflictPolicy says what to do in a member that already has an unmarked
                  namespace of this name: Refuse, the default, leaves it untouched and
                  reports a Conflict; Adopt takes it over.
                enum:
                - Refuse
                - Adopt
                type: string
              labels:
                additionalProperties:
                  type: string
                description: |-
                  labels are set on the namespace in each member. One that is dropped here is
                  removed there; labels that others set are left alone. Keys under atoll.dev/
                  are reserved.
                maxProperties: 256
                type: object
              placement:
                description: |-
                  placement selects the members that get the namespace. Unset means every
                  member. A member that leaves the placement keeps the namespace as it is.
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
            type: object
          status:
            description: status says in which members the namespace is not as wished,
              and why.
            properties:
              conditions:
                description: conditions holds Synced.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              placed:
                description: placed is the number of members that the placement selects.
                format: int32
                type: integer
              placementDigest:
                description: |-
                  placementDigest is an opaque digest of the members that placed counts. A
                  restarted controller tells from it whether this status covers a member that
                  it can't reach.
                maxLength: 64
                type: string
              problems:
                description: |-
                  problems says why members are not in sync, those that need a person first;
                  at most 20.
                items:
                  description: Problem is why a source is not as wished in one member.
                  properties:
                    cluster:
                      description: cluster is the member's name.
                      maxLength: 50
                      type: string
                    message:
                      description: message gives the cause.
                      maxLength: 1024
                      type: string
                    object:
                      description: |-
                        object is the object at fault, as Kind/name. Unset if the problem is the
                        whole member's.
                      maxLength: 320
                      type: string
                    reason:
                      description: |-
                        reason is Conflict, FieldConflict, ApplyFailed, Terminating,
                        ClusterNotReady or Progressing.
                      maxLength: 64
                      type: string
                  required:
                  - cluster
                  - message
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              synced:
                description: |-
                  synced is the number of those in which the namespace was as wished when
                  last seen. A member that goes down stays counted.
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name is the namespace's name, so it must be a DNS label
            of at most 63 characters
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
        - message: the namespaces default, kube-* and atoll-member-* can't be federated
          rule: self.metadata.name != 'default' && !self.metadata.name.startsWith('kube-')
            && !self.metadata.name.startsWith('atoll-member-')
    served: true
    storage: true
    subresources:
      status: {}
