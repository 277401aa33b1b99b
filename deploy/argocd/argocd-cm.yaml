# A patch that adds health checks for Atoll's kinds to Argo CD. See docs/tasks/gitops.md.
#
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file deploy/argocd/argocd-cm.yaml
#
# Clusters have no check, so a member that is down blocks no sync. That is why each kind has its own key: a wildcard
# for the group would match Clusters too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.federation.atoll.dev_FederatedWorkload: &check |
    -- Argo CD runs this without Lua's string library.
    local status = obj.status or {}

    -- Conditions of an earlier generation say nothing about this spec.
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.observedGeneration == obj.metadata.generation then
        conditions[condition.type] = condition
      end
    end

    local ready = conditions.Ready
    if ready == nil then
      return {status = "Progressing", message = "Waiting for Atoll's controller-manager to observe this generation"}
    end
    if ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end

    local message = ready.reason .. ": " .. ready.message
    if conditions.Stalled ~= nil and conditions.Stalled.status == "True" then
      return {status = "Degraded", message = message}
    end
    if ready.reason == "AwaitingApproval" or ready.reason == "Paused" then
      return {status = "Suspended", message = message}
    end
    return {status = "Progressing", message = message}
  resource.customizations.health.federation.atoll.dev_FederatedNamespace: *check
  resource.customizations.health.federation.atoll.dev_FederatedAddon: *check
  resource.customizations.health.federation.atoll.dev_NamespaceProfile: *check
