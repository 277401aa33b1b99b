# Every value of the agent's own, and those that it meets in another way than the controller-manager.
image: registry.example.com/atoll:1
agent:
  enabled: true
  clusterName: 20250101
  hostSecrets: [west, "1"]
  workloadRights: false
  extraRules:
    - {apiGroups: [cert-manager.io], resources: [certificates], verbs: [get, list, watch, create, patch, delete]}
    - {nonResourceURLs: [/readyz], verbs: [get]}
logLevel: 2
extraArgs: [--member-workers=16]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /tmp}]
monitoring:
  serviceMonitor: {enabled: true}
  prometheusRule: {enabled: true}
