# Auto-federation: Atoll creates a FederatedNamespace for a host Namespace that has this label.
# The annotation can choose only self-service profiles. An administrator adds others, which the team can't remove:
#   atollctl federate website --profile baseline,tier-s
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: allow-ingress
spec:
  selfService: true
  manifests:
    - apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata:
        name: allow-ingress
      spec:
        podSelector: {}
        ingress:
          - from:
              - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: website
  labels:
    atoll.dev/federate: "true"
    team: web
  annotations:
    atoll.dev/profiles: allow-ingress
