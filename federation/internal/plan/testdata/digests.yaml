# The inputs of TestStoredDigestsDoNotChange. The digests in that test are valid only for exactly these objects.
profile:
  metadata: {name: base, uid: profile-1, generation: 2}
  spec:
    labels: {tier: gold}
    manifests:
    - {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: "10"}}}
    copies:
    - {kind: Secret, name: regcred}
    - {kind: Secret, name: missing}
secret:
  metadata: {namespace: team, name: regcred, uid: secret-1, labels: {atoll.dev/copy: "true", app: web}}
  type: Opaque
  data: {password: b25l}
configMap:
  metadata: {namespace: team, name: settings, uid: configmap-1, labels: {atoll.dev/copy: "true"}}
  data: {mode: fast}
namespaces:
- metadata: {name: bare, uid: bare-1, generation: 1}
- metadata: {name: team, uid: team-1, generation: 3}
  spec:
    profiles: [base]
    conflictPolicy: Adopt
    overrides:
    - placement: {clusterNames: [b]}
      target: {kind: ResourceQuota, name: quota}
      patch: {spec: {hard: {pods: "20"}}}
workloads:
- metadata: {namespace: team, name: plain, uid: plain-1, generation: 1}
  spec:
    manifests:
    - &deployment
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, labels: {app: web}, annotations: {owner: ann}}
      spec:
        replicas: 5
        template:
          spec:
            volumes:
            - {name: settings, configMap: {name: settings}}
            - {name: extra, secret: {secretName: extra, optional: true}}
- metadata: {namespace: team, name: copies, uid: copies-1, generation: 1}
  spec:
    manifests: [*deployment]
    propagateDependencies: true
    copies:
    - {kind: Secret, name: regcred}
- metadata: {namespace: team, name: shares, uid: shares-1, generation: 1}
  spec:
    manifests: [*deployment]
    scheduling: {replicaMode: Divided}
- metadata: {namespace: team, name: both, uid: both-1, generation: 1}
  spec:
    manifests: [*deployment]
    scheduling: {replicaMode: Divided}
    propagateDependencies: true
    conflictPolicy: Adopt
    overrides:
    - placement: {clusterNames: [b]}
      target: {kind: Deployment, name: web}
      patch: {metadata: {labels: {site: b}}}
- metadata: {namespace: team, name: unmanaged, uid: unmanaged-1, generation: 1}
  spec:
    manifests: [*deployment]
    scheduling: {replicaMode: Unmanaged}
