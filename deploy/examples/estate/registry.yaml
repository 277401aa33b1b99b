# The origin of the pull secret. Replace its content with your own. Atoll copies every edit to each
# namespace that uses the profile "baseline".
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
