---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: works.federation.atoll.dev
spec:
  group: federation.atoll.dev
  names:
    categories:
    - atoll
    kind: Work
    listKind: WorkList
    plural: works
    singular: work
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.settled
      name: Settled
      type: boolean
    - jsonPath: .status.problems[0].reason
      name: Problem
      type: string
    - jsonPath: .spec.removal.scope
      name: Removal
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.problems[0].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Work is all that one source wishes in one Pull member, in the host namespace
          atoll-member-<name>. A Work that vanishes removes nothing. People read it;
          only Atoll writes it.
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
            description: spec is written by the host.
            properties:
              adopt:
                description: adopt allows taking over objects that no federation has
                  marked.
                type: boolean
              backfill:
                description: |-
                  backfill is true if the last change was one of many, such as a profile's,
                  which the agent lets others overtake.
                type: boolean
              copiesRevision:
                description: |-
                  copiesRevision is set if there are copies. They travel in the Secret of the
                  Work's name, whose annotation atoll.dev/revision must have this value.
                maxLength: 64
                type: string
              evicted:
                description: evicted has the agent mark the objects as evicted.
                type: boolean
              jobs:
                description: |-
                  jobs are those that the host knows to have run. They count until the status
                  is about the agent's cluster, so that a Work that is made anew runs none again.
                items:
                  description: JobRun records that one version of a Job was created
                    in a member.
                  properties:
                    digest:
                      description: digest is an opaque digest of its manifest.
                      maxLength: 64
                      type: string
                    failed:
                      description: failed is true if it was seen to fail.
                      type: boolean
                    name:
                      description: name is the Job's name.
                      maxLength: 253
                      type: string
                  required:
                  - digest
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              lacking:
                description: |-
                  lacking objects are wished but can't be had. They are spared, and nothing
                  of their kind is pruned.
                items:
                  description: WorkObject names an object in a Work's namespace, or
                    the Namespace itself.
                  properties:
                    kind:
                      description: kind is Kind.group, or Kind in the core group.
                      maxLength: 317
                      type: string
                    name:
                      description: name is the object's name.
                      maxLength: 253
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              manifests:
                description: |-
                  manifests are the objects, after overrides and without their marks. They
                  may take 1 MiB.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              namespace:
                description: namespace is the namespace in the member that holds the
                  objects.
                maxLength: 63
                minLength: 1
                type: string
              paused:
                description: paused has the agent report what it would write or delete,
                  and do neither.
                type: boolean
              removal:
                description: |-
                  removal is the order to remove the source from the member. Unset in a Work
                  that wishes objects.
                properties:
                  clusterID:
                    description: clusterID is the cluster that the order is for. Any
                      other ignores it.
                    maxLength: 128
                    minLength: 1
                    type: string
                  scope:
                    description: |-
                      scope is Contents for what the source put in the namespace, Namespace for
                      all of it unless it holds a PersistentVolumeClaim, NamespaceAndClaims, or
                      Workload for a workload's objects, which ends only once their pods are gone.
                    enum:
                    - Contents
                    - Namespace
                    - NamespaceAndClaims
                    - Workload
                    type: string
                required:
                - clusterID
                - scope
                type: object
              source:
                description: source names the source, as in FederatedNamespace/team-a.
                maxLength: 384
                type: string
              sourceUID:
                description: sourceUID is the source's UID.
                maxLength: 128
                type: string
              spared:
                description: spared objects are neither written nor deleted.
                items:
                  description: WorkObject names an object in a Work's namespace, or
                    the Namespace itself.
                  properties:
                    kind:
                      description: kind is Kind.group, or Kind in the core group.
                      maxLength: 317
                      type: string
                    name:
                      description: name is the object's name.
                      maxLength: 253
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              unmanagedReplicas:
                description: |-
                  unmanagedReplicas has the manifests' replicas count only when an object is
                  created.
                type: boolean
            required:
            - namespace
            - source
            - sourceUID
            type: object
            x-kubernetes-validations:
            - message: a removal has no copies
              rule: '!has(self.removal) || !has(self.copiesRevision)'
          status:
            description: status is written by the agent, when it changes.
            properties:
              acts:
                description: acts are the last 20 of which the host makes events.
                items:
                  description: WorkAct is something that was done to an object in
                    the member.
                  properties:
                    action:
                      description: |-
                        action is Adopted, Deleted, or LeftBehind for a namespace that a removal
                        left because another source of that name had applied it last.
                      enum:
                      - Adopted
                      - Deleted
                      - LeftBehind
                      type: string
                    object:
                      description: object is the object, as Kind/name.
                      maxLength: 320
                      type: string
                    serial:
                      description: serial counts the Work's acts.
                      format: int64
                      maximum: 1000000000000
                      minimum: 1
                      type: integer
                  required:
                  - action
                  - object
                  - serial
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              clusterID:
                description: clusterID is the cluster that this status is about.
                maxLength: 128
                type: string
              found:
                description: |-
                  found names the workloads that ran in a namespace before this Work of it was
                  first applied, and have had no Work since. A host that has lost their status
                  learns from it where they run.
                items:
                  maxLength: 63
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              health:
                description: |-
                  health is how a workload's objects are doing. Unset for a namespace, and
                  while it is not known.
                properties:
                  failed:
                    description: failed is true if an object has failed for good,
                      as a Job can.
                    type: boolean
                  message:
                    description: message names the object that is worst off, and says
                      how.
                    maxLength: 256
                    type: string
                  readyPercent:
                    description: |-
                      readyPercent is the share of ready pods in the object that has the smallest,
                      rounded down; 100 if none wants any.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  readyReplicas:
                    description: readyReplicas is how many of those are ready.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  replicas:
                    description: replicas is how many pods the objects want.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  rolledOut:
                    description: rolledOut is true if every object is as wished, and
                      has all that it wants.
                    type: boolean
                type: object
              jobs:
                description: jobs are those of a workload that have run, and are not
                  created again.
                items:
                  description: JobRun records that one version of a Job was created
                    in a member.
                  properties:
                    digest:
                      description: digest is an opaque digest of its manifest.
                      maxLength: 64
                      type: string
                    failed:
                      description: failed is true if it was seen to fail.
                      type: boolean
                    name:
                      description: name is the Job's name.
                      maxLength: 253
                      type: string
                  required:
                  - digest
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: observedGeneration is the generation that this status
                  is about.
                format: int64
                maximum: 1000000000000
                minimum: 0
                type: integer
              problems:
                description: |-
                  problems are why objects are not as wished; one of each reason, and the
                  first of the rest, if there are more than 20.
                items:
                  description: WorkProblem is why one object is not as wished.
                  properties:
                    adoptable:
                      description: 'adoptable is true for a Conflict that conflictPolicy:
                        Adopt would resolve.'
                      type: boolean
                    message:
                      description: message gives the cause.
                      maxLength: 1024
                      type: string
                    object:
                      description: object is the object at fault, as Kind/name.
                      maxLength: 320
                      minLength: 1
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
                      description: reason is as in a source's problems.
                      enum:
                      - DeletionHeld
                      - Conflict
                      - FieldConflict
                      - ApplyFailed
                      - Terminating
                      - Paused
                      - Progressing
                      type: string
                  required:
                  - message
                  - object
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              question:
                description: |-
                  question is set, to a value that is never used twice, while the agent asks
                  whether it may delete for this generation. The host reads the source anew,
                  and answers in the annotation atoll.dev/answer.
                maxLength: 64
                pattern: ^[-0-9a-z]*$
                type: string
              settled:
                description: |-
                  settled is true once the member has answered for every object. With no
                  problems, the Work is then in sync.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
