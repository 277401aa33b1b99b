# Apply this in a member. It makes an account with the rights that Atoll needs there, and a token for it.
# The account may not delete anything.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: atoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: atoll-member
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - nonResourceURLs: [/healthz, /version]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: atoll-member
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: atoll-member
subjects:
  - kind: ServiceAccount
    name: atoll
    namespace: kube-system
---
apiVersion: v1
kind: Secret
metadata:
  name: atoll-token
  namespace: kube-system
  annotations:
    kubernetes.io/service-account.name: atoll
type: kubernetes.io/service-account-token
