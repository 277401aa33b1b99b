# These two namespaces already exist in the members, so Atoll adopts them. Adopting replaces the subjects of the
# RoleBinding "team" and the pull secrets of the default ServiceAccount. Atoll never deletes an adopted namespace.
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata: {name: payments}
spec:
  profiles: [baseline, tier-l, production]
  conflictPolicy: Adopt
  overrides:
    - {target: {kind: RoleBinding, name: team}, patch: {subjects: [{kind: Group, name: payments}]}}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata: {name: search}
spec:
  profiles: [baseline, tier-m, production]
  conflictPolicy: Adopt
  overrides:
    - {target: {kind: RoleBinding, name: team}, patch: {subjects: [{kind: Group, name: search}]}}
---
# Atoll creates this namespace. If you delete this object, Atoll deletes the namespace in the members a minute later.
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata: {name: hackathon}
spec:
  profiles: [baseline, tier-s]
  deletionPolicy: Delete
  overrides:
    - {target: {kind: RoleBinding, name: team}, patch: {subjects: [{kind: Group, name: developers}]}}
