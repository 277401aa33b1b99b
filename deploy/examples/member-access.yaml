# Apply this in a member. It makes an account with the rights that Atoll needs there, and a token for it.
# They fit the default --namespace-kinds; any further kind needs the same verbs. Since it may bind any role
# in any namespace, guard the token as you would an administrator's.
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
    verbs: [get, list, watch, create, patch, delete] # without delete, only the policy Delete fails
  - apiGroups: [""]
    resources: [configmaps, limitranges, resourcequotas, secrets, serviceaccounts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    verbs: [escalate, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [bind]
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims]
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
