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
          FederatedNamespace keeps a namespace of the same name, and a baseline of
          objects in it, in the members. Deleting it leaves them as they are, unless
          deletionPolicy says otherwise.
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
                  labels. With those of the profiles, they may take 128 KiB.
                maxProperties: 256
                type: object
              conflictPolicy:
                default: Refuse
                description: |-
                  conflictPolicy says what to do in a member that already has an unmarked
                  namespace or object of a wished name: Refuse, the default, leaves it
                  untouched and reports a Conflict; Adopt takes it over.
                enum:
                - Refuse
                - Adopt
                type: string
              copies:
                description: |-
                  copies are Secrets and ConfigMaps of the host to keep in the namespace.
                  One that is dropped here is deleted in the members; one that goes missing
                  on the host stays there as it is.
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
              deletionPolicy:
                default: Retain
                description: |-
                  deletionPolicy says what deleting this object removes from the placed
                  members, after the deletion delay: with Retain, the default, nothing; with
                  DeleteContents, its manifests and copies; with Delete, also the namespace
                  and all that is in it, if Atoll created it. An object that a host Namespace
                  owns is always retained.
                enum:
                - Retain
                - DeleteContents
                - Delete
                type: string
              deselectPolicy:
                default: Retain
                description: |-
                  deselectPolicy says the same for a member that leaves the placement.
                  A placement that selects no member at all starts no removal.
                enum:
                - Retain
                - DeleteContents
                - Delete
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
              manifests:
                description: |-
                  manifests are objects to keep in the namespace, of the kinds in the
                  controller's --namespace-kinds. One that is dropped here is deleted in the
                  members at once. Each may take 256 KiB; with its profiles, a namespace may
                  have 250 manifests and copies, with 1 MiB of manifests.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              overrides:
                description: |-
                  overrides change objects in some members, in order, after those of the
                  profiles.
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
              paused:
                description: |-
                  paused, when true, stops every write and delete for this namespace in the
                  members. Its status is still kept.
                type: boolean
              placement:
                description: |-
                  placement selects the members that get the namespace. Unset means every
                  member.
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
              profiles:
                description: |-
                  profiles names NamespaceProfiles. They are merged in order, and this spec
                  last: a later key, or object of one kind and name, replaces an earlier.
                  While one is missing or invalid, nothing changes in the members.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: a profile may be named once
                  rule: self.all(a, self.exists_one(b, a == b))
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
              ledger:
                description: |-
                  ledger lists the members from which something may be removed. Unset while
                  nothing can be.
                properties:
                  hold:
                    description: |-
                      hold names the deletion that is held. The annotation
                      atoll.dev/approve-deletion with this value approves it, and no later one.
                    maxLength: 64
                    type: string
                  members:
                    description: |-
                      members are those from which something may yet be removed: the placed ones
                      unless deselectPolicy is Retain, and those with a removal.
                    items:
                      description: LedgerEntry is one member in a Ledger.
                      properties:
                        clusterID:
                          description: clusterID is the member's ID. A rebuilt member
                            is another entry.
                          maxLength: 128
                          type: string
                        name:
                          description: name is the member's name.
                          maxLength: 50
                          type: string
                        removal:
                          description: removal is unset while nothing is to be removed
                            from the member.
                          properties:
                            cause:
                              description: cause is Deselected or SourceDeleted.
                              enum:
                              - Deselected
                              - SourceDeleted
                              type: string
                            policy:
                              description: policy says what is removed.
                              enum:
                              - Retain
                              - DeleteContents
                              - Delete
                              type: string
                            since:
                              description: |-
                                since is when the delay of a Pending removal began. Unset while something,
                                such as a pause, keeps it from running.
                              format: date-time
                              type: string
                            state:
                              description: |-
                                state is Pending while the delay runs; Held or HeldForClaims until it is
                                approved; and Released or ReleasedWithClaims while it is carried out.
                              enum:
                              - Pending
                              - Held
                              - Released
                              - HeldForClaims
                              - ReleasedWithClaims
                              type: string
                          required:
                          - cause
                          - policy
                          - state
                          type: object
                        uid:
                          description: uid is that of its Cluster. A member that joins
                            again is another entry.
                          maxLength: 128
                          type: string
                      required:
                      - clusterID
                      - name
                      - uid
                      type: object
                    maxItems: 2000
                    type: array
                    x-kubernetes-list-type: atomic
                  sealed:
                    description: |-
                      sealed is true once the source's deletion has been seen. From then on no
                      member is added.
                    type: boolean
                type: object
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
                  placementDigest is an opaque digest of the members that placed counts, and
                  of the versions of the profiles and copies that they get. A restarted
                  controller tells from it whether this status covers a member that it can't
                  reach.
                maxLength: 64
                type: string
              problems:
                description: |-
                  problems says why members are not in sync, those that need a person first;
                  at most 20.
                items:
                  description: Problem is why a source is not as wished in one member.
                  properties:
                    adoptable:
                      description: 'adoptable is true for a Conflict that conflictPolicy:
                        Adopt would resolve.'
                      type: boolean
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
                    owner:
                      description: |-
                        owner is the source that the object belongs to, as Kind/name or
                        Kind/namespace/name. It is set for a Conflict with another source of this
                        federation.
                      maxLength: 340
                      type: string
                    pendingAction:
                      description: |-
                        pendingAction is the write that a pause is holding back: create, update or
                        adopt.
                      maxLength: 16
                      pattern: ^[a-z]*$
                      type: string
                    reason:
                      description: |-
                        reason is DeletionHeld, DeletionPending, Conflict, FieldConflict,
                        ApplyFailed, Terminating, Paused, NamespaceNotSynced, ClusterNotReady,
                        NotElectedLeader or Progressing.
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
