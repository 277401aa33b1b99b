# A label on a namespace of the host is enough. Atoll keeps a FederatedNamespace for it.
apiVersion: v1
kind: Namespace
metadata:
  name: website
  labels:
    atoll.dev/federate: "true"
    team: web
  annotations:
    atoll.dev/profiles: baseline,tier-s
