# A baseline for every namespace, three quota tiers, and a policy for production. Apply the whole directory on the host.
#
# No file names a member. The label env says what each one gets:
#   atollctl join dev-1 --member-context dev-1 --all-kinds --label env=dev
#   atollctl join eu-1 --member-context eu-1 --all-kinds --label env=prod
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: baseline
spec:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  copies:
    - {kind: Secret, namespace: platform, name: regcred}
  manifests:
    - apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata:
        name: default-deny
      spec:
        podSelector: {}
        policyTypes: [Ingress]
    - apiVersion: v1
      kind: LimitRange
      metadata:
        name: defaults
      spec:
        limits:
          - type: Container
            defaultRequest: {cpu: 100m, memory: 128Mi}
    - apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: default
      imagePullSecrets:
        - name: regcred
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        name: team
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
      subjects: [] # each team names its group in an override
---
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: tier-s
spec:
  labels: {tier: s}
  manifests:
    - apiVersion: v1
      kind: ResourceQuota
      metadata:
        name: default
      spec:
        hard: {pods: "10", requests.cpu: "2", requests.memory: 4Gi}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: tier-m
spec:
  labels: {tier: m}
  manifests:
    - apiVersion: v1
      kind: ResourceQuota
      metadata:
        name: default
      spec:
        hard: {pods: "50", requests.cpu: "10", requests.memory: 32Gi}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: tier-l
spec:
  labels: {tier: l}
  manifests:
    - apiVersion: v1
      kind: ResourceQuota
      metadata:
        name: default
      spec:
        hard: {pods: "200", requests.cpu: "50", requests.memory: 128Gi}
  overrides:
    - placement:
        clusterSelector: {matchLabels: {env: prod}}
      target: {kind: ResourceQuota, name: default}
      patch: {spec: {hard: {pods: "500"}}}
---
# Only the production members get this profile. There, pods can connect only to other pods of their cluster.
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: production
spec:
  placement:
    clusterSelector: {matchLabels: {env: prod}}
  manifests:
    - apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata:
        name: restrict-egress
      spec:
        podSelector: {}
        policyTypes: [Egress]
        egress:
          - to:
              - namespaceSelector: {}
