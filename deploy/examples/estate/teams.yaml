# These two exist in the clusters already, so Atoll is told to take them over. That replaces the subjects
# of a RoleBinding "team" and the pull secrets of the default account. An adopted namespace is never deleted.
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata: {name: payments}
spec:
  profiles: [baseline, tier-l]
  conflictPolicy: Adopt
  overrides:
    - {target: {kind: RoleBinding, name: team}, patch: {subjects: [{kind: Group, name: payments}]}}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata: {name: search}
spec:
  profiles: [baseline, tier-m]
  conflictPolicy: Adopt
  overrides:
    - {target: {kind: RoleBinding, name: team}, patch: {subjects: [{kind: Group, name: search}]}}
---
# This one is Atoll's own, and goes from the members a minute after this object is deleted.
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata: {name: hackathon}
spec:
  profiles: [baseline, tier-s]
  deletionPolicy: Delete
  overrides:
    - {target: {kind: RoleBinding, name: team}, patch: {subjects: [{kind: Group, name: developers}]}}
