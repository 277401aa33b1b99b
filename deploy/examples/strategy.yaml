# Changes reach development first, then staging, and after an approval production. A change that fails is rolled back.
# A workload, an add-on, a FederatedNamespace or a NamespaceProfile uses this with `rolloutStrategy: dev-first` in its spec.
apiVersion: federation.atoll.dev/v1alpha1
kind: RolloutStrategy
metadata:
  name: dev-first
spec:
  stages:
    - name: dev
      placement: {clusterSelector: {matchLabels: {env: dev}}}
      soakSeconds: 600
    - name: staging
      placement: {clusterSelector: {matchLabels: {env: staging}}}
      approval: true   # the next stage waits for atollctl rollout promote
    - name: prod
      placement: {clusterSelector: {matchLabels: {env: prod}}}
      maxConcurrent: 25%
  progressDeadlineSeconds: 600   # for each member
  onFailure: Rollback
