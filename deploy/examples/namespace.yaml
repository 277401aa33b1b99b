apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata:
  name: team-a
spec:
  labels:
    team: a
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    owner: team-a@example.com
