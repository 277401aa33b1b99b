# Apply this on the host to run the controller-manager under an account of its own, with the rights that it
# needs and no more. Each of --credential-namespaces also needs the Role's rule for Secrets.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: atoll-controller-manager
  namespace: atoll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: atoll-controller-manager
rules:
  - apiGroups: [federation.atoll.dev]
    resources: [clusters, namespaceprofiles]
    verbs: [get, list, watch]
  - apiGroups: [federation.atoll.dev]
    resources: [federatednamespaces]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [federation.atoll.dev]
    resources: [clusters/status, federatednamespaces/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Atoll asks only for those labelled atoll.dev/copy=true, but RBAC can't go by labels.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [list, watch]
  # To tell an uninstall from the deletion of a source.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [federatednamespaces.federation.atoll.dev]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: atoll-controller-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: atoll-controller-manager
subjects:
  - kind: ServiceAccount
    name: atoll-controller-manager
    namespace: atoll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: atoll-controller-manager
  namespace: atoll-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: atoll-controller-manager
  namespace: atoll-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: atoll-controller-manager
subjects:
  - kind: ServiceAccount
    name: atoll-controller-manager
    namespace: atoll-system
