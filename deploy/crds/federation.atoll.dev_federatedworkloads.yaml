---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: federatedworkloads.federation.atoll.dev
spec:
  group: federation.atoll.dev
  names:
    categories:
    - atoll
    kind: FederatedWorkload
    listKind: FederatedWorkloadList
    plural: federatedworkloads
    shortNames:
    - fedwl
    singular: federatedworkload
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].reason
      name: Scheduled
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].reason
      name: Synced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].reason
      name: Health
      type: string
    - jsonPath: .status.placed
      name: Placed
      type: integer
    - jsonPath: .status.healthy
      name: Healthy
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          FederatedWorkload runs an application in members, in the namespace that it
          is in, and can move it when it or its member fails. It is applied only where
          the FederatedNamespace of that name is in sync.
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
            description: spec is the wished application.
            properties:
              conflictPolicy:
                default: Refuse
                description: |-
                  conflictPolicy says what to do in a member that already has an unmarked
                  object of a wished name: Refuse, the default, leaves it untouched and
                  reports a Conflict; Adopt takes it over, if the FederatedNamespace has
                  Adopt too.
                enum:
                - Refuse
                - Adopt
                type: string
              copies:
                description: |-
                  copies are Secrets and ConfigMaps of this namespace on the host, to keep
                  beside the application. A copy that other sources name too is deleted with
                  the last of them.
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
                default: Delete
                description: |-
                  deletionPolicy says what becomes of the application in a member when this
                  object is deleted, or the member leaves the placement: Delete, the default,
                  deletes it after the deletion delay, PersistentVolumeClaims aside; Retain
                  leaves it running.
                enum:
                - Retain
                - DeleteContents
                - Delete
                type: string
                x-kubernetes-validations:
                - message: a workload's deletionPolicy is Delete or Retain
                  rule: self != 'DeleteContents'
              failover:
                description: |-
                  failover says when the application leaves a member. Unset means that it
                  never moves by itself.
                properties:
                  application:
                    description: application moves a copy that stays Unhealthy. Unset
                      means never.
                    properties:
                      minReadyPercent:
                        default: 50
                        description: |-
                          minReadyPercent is the share of each object's replicas that must be ready
                          for a copy not to be Unhealthy. Unset means 50.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      startupSeconds:
                        default: 600
                        description: |-
                          startupSeconds is how long a new copy or a rollout has before its
                          toleration runs, unless it is Healthy sooner. Unset means 600.
                        format: int32
                        minimum: 0
                        type: integer
                      tolerationSeconds:
                        default: 300
                        description: |-
                          tolerationSeconds is how long a copy may be Unhealthy without a break.
                          Unset means 300.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  cluster:
                    description: |-
                      cluster moves a copy whose member stays Unreachable, Unhealthy or
                      LeaseUpdateStopped. Unset means never.
                    properties:
                      tolerationSeconds:
                        default: 300
                        description: |-
                          tolerationSeconds is how long the member may be down without a break. Unset
                          means 300.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  cooldownSeconds:
                    default: 600
                    description: |-
                      cooldownSeconds is how long the application doesn't return to a member that
                      it was evicted from. Unset means 600.
                    format: int32
                    minimum: 0
                    type: integer
                  gracePeriodSeconds:
                    description: |-
                      gracePeriodSeconds is how long Gracefully waits for the new copy at most.
                      Unset means for as long as it takes.
                    format: int32
                    minimum: 0
                    type: integer
                  purgeMode:
                    default: Gracefully
                    description: |-
                      purgeMode says when the old copy is deleted: with Gracefully, the default,
                      once the new one is Healthy; with Immediately, before the new one starts;
                      with Never, not at all. Graciously means Gracefully.
                    enum:
                    - Gracefully
                    - Graciously
                    - Immediately
                    - Never
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'gracePeriodSeconds needs purgeMode: Gracefully'
                  rule: '!has(self.gracePeriodSeconds) || self.purgeMode in [''Gracefully'',
                    ''Graciously'']'
              manifests:
                description: |-
                  manifests are the application's objects, of the kinds in the controller's
                  --workload-kinds. One that is dropped here is deleted in the members at
                  once. Each may take 256 KiB, and all together 1 MiB.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              overrides:
                description: overrides change manifests in some members, in order.
                  Each needs a target.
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
                x-kubernetes-validations:
                - message: a workload's override needs a target
                  rule: self.all(o, has(o.target))
              paused:
                description: |-
                  paused, when true, stops every write, delete and move of the application.
                  Its status is still kept, and its timers start anew afterwards.
                type: boolean
              placement:
                description: |-
                  placement selects the members that may run the application, among those
                  that have its namespace. Unset means all of those.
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
              propagateDependencies:
                description: |-
                  propagateDependencies, when true, also copies the Secrets and ConfigMaps
                  that the manifests' pods name. They too need the label atoll.dev/copy=true.
                type: boolean
              scheduling:
                description: |-
                  scheduling says how many of those members run it, and with how many
                  replicas. Unset means each of them, with the replicas in the manifests.
                properties:
                  clusterCount:
                    description: |-
                      clusterCount is how many members run it. Picks are sticky, and prefer the
                      order of placement.clusterNames. Unset means every member that matches.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  replicaMode:
                    default: Duplicated
                    description: |-
                      replicaMode says what spec.replicas of a Deployment or StatefulSet means:
                      with Duplicated, the default, each member runs that many; with Divided, the
                      members share them by weight; with Unmanaged, a new copy starts with that
                      many, and the number is then the member's to change.
                    enum:
                    - Duplicated
                    - Divided
                    - Unmanaged
                    type: string
                  spreadBy:
                    description: spreadBy, set to Region, picks members in as many
                      regions as there are.
                    enum:
                    - Region
                    type: string
                  weights:
                    description: |-
                      weights are the members' shares under Divided. The first entry that selects
                      a member counts, and a member that none selects has the weight 1.
                    items:
                      description: Weight is the share of replicas that some members
                        get.
                      properties:
                        placement:
                          description: placement selects the members.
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
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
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
                        weight:
                          description: weight is the share of each of them.
                          format: int32
                          maximum: 1000000
                          minimum: 1
                          type: integer
                      required:
                      - placement
                      - weight
                      type: object
                    maxItems: 50
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - message: spreadBy needs clusterCount
                  rule: '!has(self.spreadBy) || has(self.clusterCount)'
                - message: 'weights need replicaMode: Divided'
                  rule: '!has(self.weights) || has(self.replicaMode) && self.replicaMode
                    == ''Divided'''
            required:
            - manifests
            type: object
          status:
            description: |-
              status says where the application runs, how it is there, and what moves.
              The controller continues from it after a restart.
            properties:
              clusters:
                description: clusters are the members that the application is placed
                  in, by name.
                items:
                  description: WorkloadCluster is an application's copy in one member.
                  properties:
                    clusterID:
                      description: clusterID is the member's ID. Unset until the member
                        has answered.
                      maxLength: 128
                      type: string
                    downSince:
                      description: |-
                        downSince is since when the member has been down, as cluster failover
                        counts it.
                      format: date-time
                      type: string
                    health:
                      description: |-
                        health is Healthy if the copy is fully rolled out as now wished; Unhealthy
                        if it has failed, or is under minReadyPercent; Degraded between the two;
                        and Unknown while the member is silent.
                      enum:
                      - Healthy
                      - Degraded
                      - Unhealthy
                      - Unknown
                      type: string
                    jobs:
                      description: |-
                        jobs are those that have run here and may have been removed by their
                        ttlSecondsAfterFinished. They are not created again.
                      items:
                        description: JobRun records that one version of a Job was
                          created in a member.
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
                    message:
                      description: message says why it is not Healthy.
                      maxLength: 256
                      type: string
                    name:
                      description: name is the member's name.
                      maxLength: 50
                      type: string
                    pickedAt:
                      description: |-
                        pickedAt is when the member was picked. Under Divided, a replica that could
                        go to either of two members goes to the earlier.
                      format: date-time
                      type: string
                    readyReplicas:
                      description: readyReplicas is how many of those are ready; 0
                        while health is Unknown.
                      format: int32
                      type: integer
                    replaces:
                      description: |-
                        replaces names the member that this one was picked in place of, until the
                        copy there is gone.
                      maxLength: 50
                      type: string
                    replicas:
                      description: replicas is how many the copy's objects were last
                        seen to want.
                      format: int32
                      type: integer
                    revision:
                      description: |-
                        revision is an opaque digest of the manifests that health is about. Another
                        one is a rollout.
                      maxLength: 64
                      type: string
                    startingSince:
                      description: |-
                        startingSince is when the copy's start-up allowance began. Unset once it has
                        been Healthy.
                      format: date-time
                      type: string
                    syncedDigest:
                      description: |-
                        syncedDigest is an opaque digest of all that the member was last seen to be
                        in sync with. Unset while it is not in sync.
                      maxLength: 64
                      type: string
                    unhealthySince:
                      description: unhealthySince is since when it has been Unhealthy
                        without a break.
                      format: date-time
                      type: string
                  required:
                  - health
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions holds Scheduled, Synced and Healthy.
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
              evictions:
                description: evictions are the members that it is leaving or has lately
                  left, by name.
                items:
                  description: Eviction is an application's leaving one member.
                  properties:
                    cluster:
                      description: cluster is the member's name.
                      maxLength: 50
                      type: string
                    clusterID:
                      description: clusterID is the member's ID. Nothing is purged
                        from any other cluster.
                      maxLength: 128
                      type: string
                    forced:
                      description: forced is true if the new copy doesn't wait for
                        the old one's pods to go.
                      type: boolean
                    generation:
                      description: generation is the workload's when the move began.
                      format: int64
                      type: integer
                    graceSince:
                      description: graceSince is when the grace period began to run.
                        Unset while it doesn't.
                      format: date-time
                      type: string
                    jobs:
                      description: jobs are those that have run in the old copy.
                      items:
                        description: JobRun records that one version of a Job was
                          created in a member.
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
                    message:
                      description: message says what it waits for.
                      maxLength: 1024
                      type: string
                    pickedAt:
                      description: pickedAt is the old copy's, for as long as it has
                        a share.
                      format: date-time
                      type: string
                    purgeMode:
                      description: purgeMode is the one that the move began under.
                      enum:
                      - Gracefully
                      - Graciously
                      - Immediately
                      - Never
                      type: string
                    reason:
                      description: reason is ApplicationFailure, ClusterFailure or
                        Manual.
                      enum:
                      - ApplicationFailure
                      - ClusterFailure
                      - Manual
                      type: string
                    replacedSince:
                      description: |-
                        replacedSince is since when the new copy has been Healthy and the old one
                        within reach. A graceful purge waits until the new one's member has
                        answered after that.
                      format: date-time
                      type: string
                    replicas:
                      description: replicas is how many the old copy was last seen
                        to want.
                      format: int32
                      type: integer
                    shares:
                      additionalProperties:
                        format: int32
                        type: integer
                      description: |-
                        shares are the replicas, by Kind/name, that the old copy keeps under
                        Divided until it is purged.
                      maxProperties: 100
                      type: object
                    since:
                      description: |-
                        since is when the move began, and with it the cooldown; while Waiting, when
                        it became due.
                      format: date-time
                      type: string
                    state:
                      description: |-
                        state is Waiting until the move can begin; then Replacing while the old
                        copy waits for the new one, Purging, and Purged until the cooldown is over.
                        Under Never it is Marking, and then Kept.
                      enum:
                      - Waiting
                      - Replacing
                      - Purging
                      - Purged
                      - Marking
                      - Kept
                      type: string
                  required:
                  - cluster
                  - reason
                  - since
                  - state
                  type: object
                maxItems: 2000
                type: array
                x-kubernetes-list-type: atomic
              healthy:
                description: healthy is the number of those in which the application
                  is Healthy.
                format: int32
                type: integer
              ledger:
                description: ledger lists the members from which deletionPolicy may
                  remove something.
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
              moves:
                description: |-
                  moves counts the failovers of this generation since a copy was last
                  Healthy. At 3 they stop.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              placed:
                description: placed is the number of members in clusters.
                format: int32
                type: integer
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
                  synced is the number of those in which the objects were as wished when last
                  seen.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name may have at most 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
