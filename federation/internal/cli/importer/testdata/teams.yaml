---
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: baseline-4ed0c751
spec:
  variables: true
  labels:
    team: ${namespace.name}
  overrides:
  - placement:
      clusterNames: [us]
    target:
      kind: ResourceQuota
      name: compute
    patch:
      spec:
        hard:
          pods: "20"
  manifests:
  - apiVersion: v1
    kind: ResourceQuota
    metadata:
      name: compute
    spec:
      hard:
        pods: "10"
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
    data:
      host: ${namespace.name}.${cluster.name}.example.com
      script: echo $${HOME}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: team
    roleRef:
      kind: ClusterRole
      name: admin
    subjects:
    - kind: Group
      name: ${namespace.name}-admins
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata:
  name: team-0
spec:
  placement:
    clusterNames: [ap, eu, us]
  conflictPolicy: Adopt
  profiles:
  - baseline-4ed0c751
  labels:
    cost-center: "100"
  overrides:
  - placement:
      clusterNames: [us]
    target:
      kind: ConfigMap.
      name: extra
    omit: true
  manifests:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: extra
    data:
      owner: team-0
      script: echo ${HOME}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata:
  name: team-1
spec:
  placement:
    clusterNames: [eu, us]
  conflictPolicy: Adopt
  profiles:
  - baseline-4ed0c751
  labels:
    cost-center: "101"
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata:
  name: team-2
spec:
  placement:
    clusterNames: [ap, eu, us]
  conflictPolicy: Adopt
  profiles:
  - baseline-4ed0c751
  labels:
    cost-center: "102"
  overrides:
  - placement:
      clusterNames: [ap, us]
    target:
      kind: RoleBinding
      name: team
    set:
      /subjects/0/name: contractors
