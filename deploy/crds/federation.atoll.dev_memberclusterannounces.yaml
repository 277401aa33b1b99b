---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: memberclusterannounces.federation.atoll.dev
spec:
  group: federation.atoll.dev
  names:
    categories:
    - atoll
    kind: MemberClusterAnnounce
    listKind: MemberClusterAnnounceList
    plural: memberclusterannounces
    shortNames:
    - announce
    - announces
    singular: memberclusterannounce
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterID
      name: Cluster
      type: string
    - jsonPath: .spec.leaderClusterID
      name: Leader
      type: string
    - jsonPath: .spec.agentVersion
      name: Agent
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          MemberClusterAnnounce is what a Pull member's agent says of its cluster, and
          the host's answer. It has the member's name, in the host namespace
          atoll-member-<name>. People read it; only Atoll writes it.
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
            description: spec is written by the agent, when it changes.
            properties:
              agentVersion:
                description: agentVersion is the version of the agent.
                maxLength: 128
                type: string
              clusterID:
                description: clusterID is the UID of the member's kube-system namespace.
                maxLength: 128
                pattern: ^[!-~]+$
                type: string
              failure:
                description: |-
                  failure says why the member fails the agent's probes. Unset while it
                  passes them.
                properties:
                  message:
                    description: message gives the cause.
                    maxLength: 1024
                    type: string
                  reason:
                    description: reason becomes that of the Cluster's Ready condition.
                    enum:
                    - Unhealthy
                    - Unreachable
                    - Unauthorized
                    - InvalidCredentials
                    type: string
                required:
                - message
                - reason
                type: object
              kubernetesVersion:
                description: kubernetesVersion is the version of the member's API
                  server.
                maxLength: 128
                type: string
              leaderClusterID:
                description: |-
                  leaderClusterID is the ID of the host whose Works the agent applies. Unset
                  while it has elected none.
                maxLength: 128
                pattern: ^[!-~]*$
                type: string
              multipleHosts:
                description: multipleHosts is true if the agent was given more than
                  one host.
                type: boolean
              nodeCount:
                description: |-
                  nodeCount is the number of nodes in the member. Unset until they have been
                  listed.
                format: int32
                maximum: 1000000
                minimum: 0
                type: integer
              nodesProblem:
                description: nodesProblem says why the nodes can't be listed. Unset
                  if they can.
                maxLength: 1024
                type: string
              objection:
                description: |-
                  objection says why the agent would not elect this host even if no other
                  answered. Unset if it would.
                maxLength: 1024
                type: string
              region:
                description: region is the member's region, by the rule of a Cluster's
                  status.region.
                maxLength: 63
                type: string
              standby:
                description: standby is true if the agent prefers that host to this
                  one.
                type: boolean
              zones:
                description: zones are the zones of the member's nodes.
                items:
                  maxLength: 63
                  type: string
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusterID
            type: object
          status:
            description: |-
              status is written by the host. The agent applies nothing until it names
              the agent's cluster.
            properties:
              clusterID:
                description: |-
                  clusterID is the cluster that the member's name stands for. An agent in
                  any other is refused.
                maxLength: 128
                type: string
              federation:
                description: federation is the name that marks objects in the member.
                maxLength: 63
                type: string
              healthPath:
                description: healthPath is the path that the agent's probes ask for.
                maxLength: 2048
                type: string
              hostClusterID:
                description: hostClusterID is the UID of the host's kube-system namespace.
                maxLength: 128
                type: string
              kinds:
                description: |-
                  kinds are those, as Kind.group, that the agent may delete objects of for a
                  FederatedNamespace.
                items:
                  maxLength: 317
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              paused:
                description: paused is true while the member or the fleet is paused.
                type: boolean
              refusal:
                description: refusal says why the host refuses even that cluster.
                  Unset if it doesn't.
                maxLength: 1024
                type: string
              workloadKinds:
                description: workloadKinds are the same for a FederatedWorkload.
                items:
                  maxLength: 317
                  type: string
                maxItems: 1000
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
