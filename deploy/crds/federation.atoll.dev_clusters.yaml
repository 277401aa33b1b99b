---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusters.federation.atoll.dev
spec:
  group: federation.atoll.dev
  names:
    categories:
    - atoll
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    shortNames:
    - member
    - members
    singular: cluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.region
      name: Region
      type: string
    - jsonPath: .status.nodeCount
      name: Nodes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.zones
      name: Zones
      priority: 1
      type: string
    - jsonPath: .spec.paused
      name: Paused
      priority: 1
      type: boolean
    - jsonPath: .spec.unschedulable
      name: Unschedulable
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Cluster registers a member with the federation. Deleting it changes nothing
          in the member.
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
            description: spec says how to reach the member.
            properties:
              accepted:
                default: true
                description: |-
                  accepted, when false, suspends the member: it is neither probed nor written
                  to, its agent loses its rights on the host, and what it holds stays. Unset
                  means true.
                type: boolean
              apiEndpoint:
                description: |-
                  apiEndpoint is the https URL of the member's API server, with a path prefix
                  if a gateway needs one. Unset, it is the server of the kubeconfig in the
                  Secret.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: apiEndpoint must look like https://host[:port][/prefix],
                    with no user, query or fragment
                  rule: self.matches('^https://[^/?#@ ]+(/[^?# ]*)?$')
              clusterID:
                description: |-
                  clusterID pins the member to the UID of its kube-system namespace: another
                  cluster at the same address gets nothing. Unset, a member whose ID changes
                  counts as rebuilt and is filled anew.
                maxLength: 128
                type: string
              leaseDurationSeconds:
                description: |-
                  leaseDurationSeconds is the time between the heartbeats of a Pull member's
                  agent. After 3 of them in silence it is not Connected, and after 5 not
                  Ready. Unset means 10.
                format: int32
                maximum: 86400
                minimum: 1
                type: integer
              mode:
                default: Push
                description: |-
                  mode is Push, the default, if the controller dials the member, and Pull if
                  the member's agent dials the host. It can't be changed.
                enum:
                - Push
                - Pull
                type: string
                x-kubernetes-validations:
                - message: mode is immutable
                  rule: self == oldSelf
              paused:
                description: |-
                  paused, when true, stops every write and delete in the member. It is still
                  probed and watched, and sources report what waits for it.
                type: boolean
              secretRef:
                description: |-
                  secretRef names the Secret on the host that holds the member's credentials:
                  a kubeconfig (key kubeconfig, value or config), or token, or tls.crt and
                  tls.key, the last two with an optional ca.crt.
                properties:
                  name:
                    description: name is the Secret's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: |-
                      namespace is the Secret's namespace. Unset means the controller's own; any
                      other must be listed in the controller's --credential-namespaces.
                    maxLength: 63
                    type: string
                required:
                - name
                type: object
              unschedulable:
                description: |-
                  unschedulable, when true, keeps workloads from being placed in the member.
                  Those that it has stay, and namespaces are not affected.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: a Push member needs secretRef
              rule: self.mode != 'Push' || has(self.secretRef)
            - message: a Pull member is never dialled, so it takes neither secretRef
                nor apiEndpoint
              rule: self.mode != 'Pull' || !has(self.secretRef) && !has(self.apiEndpoint)
            - message: leaseDurationSeconds is for a Pull member
              rule: self.mode == 'Pull' || !has(self.leaseDurationSeconds)
          status:
            description: |-
              status is what the controller last saw of the member. It is written only
              when it changes.
            properties:
              agentVersion:
                description: agentVersion is the version of a Pull member's agent.
                maxLength: 128
                type: string
              clusterID:
                description: |-
                  clusterID is the UID of the member's kube-system namespace. Unset until the
                  member has answered.
                maxLength: 128
                type: string
              conditions:
                description: |-
                  conditions holds Ready, and NodesListed for as long as the member's nodes
                  can't be listed. A Pull member also has Connected and ImportsResources, and
                  Provisioned for as long as its namespace on the host can't be set up.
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
              kubernetesVersion:
                description: kubernetesVersion is the version of the member's API
                  server.
                maxLength: 128
                type: string
              multipleHosts:
                description: |-
                  multipleHosts is true if a Pull member's agent has other hosts too. They
                  would pick differently, so it takes no workload with clusterCount, Divided
                  or failover.
                type: boolean
              nodeCount:
                description: |-
                  nodeCount is the number of nodes in the member. Unset until they have been
                  listed.
                format: int32
                type: integer
              objection:
                description: |-
                  objection says why a Pull member's agent will never follow this host, even
                  if no other host responds. It is set only while the agent is connected.
                maxLength: 1024
                type: string
              region:
                description: |-
                  region is the commonest region among the member's nodes when it was chosen.
                  It stays while any node carries it or no node has a region.
                maxLength: 63
                type: string
              standby:
                description: |-
                  standby is true while a Pull member's agent follows a host that it prefers
                  to this one. Nothing is removed from the member on this host's account.
                type: boolean
              zones:
                description: |-
                  zones are the zones of the member's nodes, sorted; the first 128 if there
                  are more.
                items:
                  maxLength: 63
                  type: string
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be a DNS label of at most 50 characters
          rule: self.metadata.name.size() <= 50 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
