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
          Work contains the desired state of one source in one Pull member.
          It is in the host namespace atoll-member-<name>. Deleting a Work removes nothing
          from the member. Only Atoll should write it.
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
            description: spec is the desired state. The host writes it.
            properties:
              adopt:
                description: adopt allows the agent to take ownership of existing
                  objects that no federation manages.
                type: boolean
              backfill:
                description: |-
                  backfill is true if the last change was part of a bulk update, such as an edit of a profile.
                  The agent gives such changes a lower priority.
                type: boolean
              copiesRevision:
                description: |-
                  copiesRevision is set if the source has copies. The copies are stored in the Secret with the
                  same name as the Work. That Secret's annotation atoll.dev/revision must have this value.
                maxLength: 64
                type: string
              evicted:
                description: evicted makes the agent set the annotation atoll.dev/evicted
                  on the objects.
                type: boolean
              extraKinds:
                description: |-
                  extraKinds lists the kinds that the workload's namespace allows or has allowed, each as Kind.group.
                  The agent may delete their objects, in addition to those of the kinds in its announce.
                items:
                  maxLength: 317
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              features:
                description: |-
                  features lists what an agent must support to carry out this Work. An agent that lacks one of
                  them keeps what it has applied before, and reports that.
                items:
                  maxLength: 64
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              jobs:
                description: |-
                  jobs lists the Jobs that the host knows have run. The agent uses this list until the status
                  describes its cluster, so that a recreated Work does not run the Jobs again.
                items:
                  description: JobRun records that one version of a Job was created
                    in a member.
                  properties:
                    digest:
                      description: digest is an opaque digest of the Job's manifest.
                      maxLength: 64
                      type: string
                    failed:
                      description: failed is true if Atoll observed that the Job failed.
                      type: boolean
                    name:
                      description: name is the name of the Job. For an add-on, it
                        is namespace/name.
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
                  lacking lists desired objects whose content is not available on the host. The agent does not
                  write or delete them, and a prune of an object of the same kind waits for them.
                items:
                  description: WorkObject identifies an object in a Work's namespace,
                    or the Namespace itself.
                  properties:
                    kind:
                      description: kind is the kind of the object as Kind.group, or
                        as Kind for the core group.
                      maxLength: 317
                      type: string
                    name:
                      description: name is the name of the object.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace is set for a namespaced object of an
                        add-on.
                      maxLength: 63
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
                  manifests are the desired objects, with overrides applied and without ownership labels and
                  annotations. Together they must not exceed 1 MiB.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              namespace:
                description: |-
                  namespace is the namespace of the objects in the member. It is empty for an add-on, whose
                  manifests have their own.
                maxLength: 63
                type: string
              paused:
                description: |-
                  paused stops all writes and deletions for this Work. The agent reports them as pending
                  instead.
                type: boolean
              prunes:
                description: prunes lists the stale objects that the host has recorded.
                  The agent prunes no other object.
                items:
                  description: WorkPrune says what to do with some stale objects.
                    Objects are written as in an Inventory.
                  properties:
                    added:
                      description: added lists the desired objects that must exist
                        before the stale objects are deleted, sorted.
                      items:
                        maxLength: 635
                        type: string
                      maxItems: 5000
                      type: array
                      x-kubernetes-list-type: atomic
                    claims:
                      description: claims allows the agent to delete an object that
                        owns a PersistentVolumeClaim.
                      type: boolean
                    forced:
                      description: forced makes the agent delete released objects
                        without waiting for the desired objects.
                      type: boolean
                    objects:
                      description: objects lists the stale objects, sorted.
                      items:
                        maxLength: 635
                        type: string
                      maxItems: 5000
                      type: array
                      x-kubernetes-list-type: atomic
                    released:
                      description: released allows the agent to delete the objects.
                        Until then, it only reports them.
                      type: boolean
                  required:
                  - objects
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              release:
                description: release is set if the manifests are applied in steps.
                properties:
                  base:
                    description: base is the digest of the manifests without the member's
                      overrides.
                    maxLength: 64
                    type: string
                  digest:
                    description: digest is an opaque digest of the manifests.
                    maxLength: 64
                    minLength: 1
                    type: string
                  earlier:
                    description: |-
                      earlier lists the values of base that the workload has had before, oldest first. A member learns
                      from it that going to one of them is a rollback, even if it has never had that release.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                  firstHooks:
                    description: firstHooks says which hooks run if the member doesn't
                      have the workload yet.
                    enum:
                    - Install
                    - Upgrade
                    - None
                    type: string
                required:
                - digest
                - firstHooks
                type: object
              removal:
                description: |-
                  removal is a request to remove the source from the member. It is not set in a Work that
                  contains desired objects.
                properties:
                  claims:
                    description: claims allows the agent to delete an object that
                      owns a PersistentVolumeClaim.
                    type: boolean
                  clusterID:
                    description: |-
                      clusterID is the ID of the cluster that the request applies to. An agent in any other cluster
                      ignores the request.
                    maxLength: 128
                    minLength: 1
                    type: string
                  scope:
                    description: |-
                      scope specifies what to delete. Contents deletes the source's objects in the namespace.
                      Namespace deletes the namespace, unless it contains a PersistentVolumeClaim.
                      NamespaceAndClaims deletes the namespace even if it does. Workload deletes the objects of a
                      workload or an add-on, and is complete only when their pods are gone.
                    enum:
                    - Contents
                    - Namespace
                    - NamespaceAndClaims
                    - Workload
                    type: string
                  usedKinds:
                    description: |-
                      usedKinds lists the kinds that the source has had objects of, each as Kind.group. The removal
                      does not need the permission to list any other kind. If it is not set, it needs all of them.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - clusterID
                - scope
                type: object
              source:
                description: source identifies the source, for example FederatedNamespace/team-a.
                maxLength: 384
                type: string
              sourceUID:
                description: sourceUID is the UID of the source.
                maxLength: 128
                type: string
              spared:
                description: spared lists objects that the agent must not write or
                  delete.
                items:
                  description: WorkObject identifies an object in a Work's namespace,
                    or the Namespace itself.
                  properties:
                    kind:
                      description: kind is the kind of the object as Kind.group, or
                        as Kind for the core group.
                      maxLength: 317
                      type: string
                    name:
                      description: name is the name of the object.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace is set for a namespaced object of an
                        add-on.
                      maxLength: 63
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              transfers:
                description: transfers lists the desired objects that the agent may
                  take over from another source.
                items:
                  description: WorkTransfer allows an object to change its owner.
                    The object keeps its UID.
                  properties:
                    from:
                      description: from is the source that has given the object up.
                      maxLength: 384
                      type: string
                    object:
                      description: object is the desired object, written as in an
                        Inventory.
                      maxLength: 635
                      type: string
                  required:
                  - from
                  - object
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              unmanagedReplicas:
                description: |-
                  unmanagedReplicas makes the agent use the replicas in a manifest only when it creates the
                  object.
                type: boolean
              withheld:
                description: |-
                  withheld lists the objects that the source gives only to other members. While the member has one that no prune
                  lists yet, its Namespace keeps its labels.
                items:
                  description: WorkObject identifies an object in a Work's namespace,
                    or the Namespace itself.
                  properties:
                    kind:
                      description: kind is the kind of the object as Kind.group, or
                        as Kind for the core group.
                      maxLength: 317
                      type: string
                    name:
                      description: name is the name of the object.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace is set for a namespaced object of an
                        add-on.
                      maxLength: 63
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
            required:
            - namespace
            - source
            - sourceUID
            type: object
            x-kubernetes-validations:
            - message: a removal has no copies
              rule: '!has(self.removal) || !has(self.copiesRevision)'
          status:
            description: status is the state in the member. The agent writes it, and
              only when it changes.
            properties:
              acts:
                description: acts lists the agent's last 20 notable actions. The host
                  records them as events.
                items:
                  description: WorkAct records an action of the agent on an object
                    in the member.
                  properties:
                    action:
                      description: |-
                        action is Adopted, Deleted, DriftRepaired, ExpansionFailed or LeftBehind. ExpansionFailed means
                        that a claim could not be given the size of its StatefulSet's template. LeftBehind means that a
                        removal kept a namespace, because it was last applied by another source with the same name.
                      enum:
                      - Adopted
                      - Deleted
                      - DriftRepaired
                      - ExpansionFailed
                      - LeftBehind
                      type: string
                    detail:
                      description: detail adds to the action, for example the member's
                        reason for a failure.
                      maxLength: 512
                      type: string
                    object:
                      description: object is the affected object, as Kind/name.
                      maxLength: 384
                      type: string
                    serial:
                      description: serial is the sequence number of the action within
                        this Work.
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
                description: clusterID is the ID of the cluster that this status describes.
                maxLength: 128
                type: string
              found:
                description: |-
                  found lists the workloads that run in the namespace without a Work. The agent looks for them
                  when it first applies this Work. A host that has lost their status uses this list to find out
                  where they run.
                items:
                  maxLength: 63
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              health:
                description: |-
                  health summarizes the state of a workload's objects. It is not set for a namespace, or while
                  the health is unknown.
                properties:
                  completed:
                    description: completed is true if the only objects that may have
                      pods are Jobs, and all have completed.
                    type: boolean
                  failed:
                    description: failed is true if an object, such as a Job, has failed
                      permanently.
                    type: boolean
                  message:
                    description: message names the least healthy object and describes
                      its state.
                    maxLength: 512
                    type: string
                  readyPercent:
                    description: |-
                      readyPercent is the lowest percentage of ready pods of any object, rounded down. It is 100 if
                      no object has desired pods.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  readyReplicas:
                    description: readyReplicas is the number of desired pods that
                      are ready.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  replicas:
                    description: replicas is the total number of desired pods of the
                      objects.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  reported:
                    additionalProperties:
                      type: boolean
                    description: reported says, by Kind/name, whether a controller
                      has written each custom resource's status.
                    maxProperties: 100
                    type: object
                  rolledOut:
                    description: rolledOut is true if every object is in sync and
                      has finished its rollout.
                    type: boolean
                  runningJobs:
                    description: runningJobs is true while a CronJob has an active
                      Job.
                    type: boolean
                  sizes:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: sizes is spec.replicas of each object whose replicas
                      Atoll leaves to the member, by Kind/name.
                    maxProperties: 100
                    type: object
                type: object
              jobs:
                description: jobs lists the workload's Jobs that have run. The agent
                  does not create them again.
                items:
                  description: JobRun records that one version of a Job was created
                    in a member.
                  properties:
                    digest:
                      description: digest is an opaque digest of the Job's manifest.
                      maxLength: 64
                      type: string
                    failed:
                      description: failed is true if Atoll observed that the Job failed.
                      type: boolean
                    name:
                      description: name is the name of the Job. For an add-on, it
                        is namespace/name.
                      maxLength: 253
                      type: string
                  required:
                  - digest
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              leftClaims:
                description: |-
                  leftClaims lists up to 100 PersistentVolumeClaims that the Work's prunes or its removal have
                  left in the member.
                items:
                  description: WorkClaim is a PersistentVolumeClaim that was left
                    in a member.
                  properties:
                    from:
                      description: |-
                        from is the manifest that the claim came from, written as in an Inventory. It is a StatefulSet,
                        or the claim itself.
                      maxLength: 384
                      type: string
                    name:
                      description: name is the name of the claim. For an add-on, it
                        is namespace/name.
                      maxLength: 317
                      type: string
                  required:
                  - from
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                maximum: 1000000000000
                minimum: 0
                type: integer
              problems:
                description: |-
                  problems explains why objects are not in sync. It has at most 20 entries. If there are more
                  problems, it includes at least one for each reason.
                items:
                  description: WorkProblem explains why one object is not in sync.
                  properties:
                    adoptable:
                      description: adoptable is true for a Conflict that can be resolved
                        by setting conflictPolicy to Adopt.
                      type: boolean
                    blocking:
                      description: |-
                        blocking is true if the namespace's RoleBindings and workloads wait for this problem to be
                        fixed. That is the case for the Namespace itself, and for the guardrails that it started with.
                        For a workload, it is true if other objects wait, such as those after a failed hook.
                      type: boolean
                    message:
                      description: message is a human-readable description of the
                        problem.
                      maxLength: 1024
                      type: string
                    object:
                      description: object is the affected object, as Kind/name.
                      maxLength: 384
                      minLength: 1
                      type: string
                    owner:
                      description: |-
                        owner is the source that owns the object, as Kind/name or Kind/namespace/name. It is set for
                        a Conflict with another source of this federation.
                      maxLength: 340
                      type: string
                    pendingAction:
                      description: 'pendingAction is the write that Atoll will make
                        when the pause ends: create, update or adopt.'
                      maxLength: 16
                      pattern: ^[a-z]*$
                      type: string
                    reason:
                      description: reason is a machine-readable cause. It has the
                        same meaning as in a source's status.problems.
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
                  question is a confirmation request. The agent sets it to a unique value before it deletes
                  anything for this generation. The host then reads the source again, and responds in the
                  annotation atoll.dev/answer.
                maxLength: 64
                pattern: ^[-0-9a-z]*$
                type: string
              settled:
                description: |-
                  settled is true when the agent has a result for every object. A Work that is settled and has
                  no problems is in sync.
                type: boolean
              stale:
                description: stale lists up to 500 of the source's objects that are
                  in the member and not in the Work.
                items:
                  description: StaleObject is an object that a source has in a member,
                    and no longer lists.
                  properties:
                    object:
                      description: object is the stale object, written as in an Inventory.
                      maxLength: 635
                      type: string
                    ownsClaims:
                      description: |-
                        ownsClaims is true if the object is kept because deleting it would delete a
                        PersistentVolumeClaim.
                      type: boolean
                    waitsFor:
                      description: waitsFor says what its released prune waits for
                        in the member.
                      maxLength: 1024
                      type: string
                  required:
                  - object
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
