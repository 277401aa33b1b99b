# Auto-federation: Atoll creates a FederatedNamespace for a host Namespace that has this label.
apiVersion: v1
kind: Namespace
metadata:
  name: website
  labels:
    atoll.dev/federate: "true"
    team: web
  annotations:
    atoll.dev/profiles: baseline,tier-s
