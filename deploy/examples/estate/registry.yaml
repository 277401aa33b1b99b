# The pull secret lives on the host alone. Replace its content with your own: every edit reaches every
# namespace that has the baseline.
apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
apiVersion: v1
kind: Secret
metadata:
  name: regcred
  namespace: platform
  labels:
    atoll.dev/copy: "true"
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{"registry.example.com":{"username":"puller","password":"replace-me"}}}'
