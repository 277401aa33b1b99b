# Apply this on the host to run the controller-manager under an account of its own, with the rights that it
# needs and no more. Each of --credential-namespaces also needs the rule for Secrets.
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
    resources: [clusters, federatednamespaces]
    verbs: [list, watch]
  - apiGroups: [federation.atoll.dev]
    resources: [clusters/status, federatednamespaces/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system, atoll-system]
    verbs: [get]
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
