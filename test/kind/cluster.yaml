# One node, whose API server keeps the audit log that the tests count requests by.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts:
      # control.sh runs kind in the cluster's own folder.
      - hostPath: .
        containerPath: /audit
    kubeadmConfigPatches:
      # A patch with another version than kind chooses for the node image is passed over in silence, so this has none.
      - |
        kind: ClusterConfiguration
        apiServer:
          extraArgs:
            audit-policy-file: /audit/audit-policy.yaml
            audit-log-path: /audit/audit.log
            audit-log-mode: blocking
            audit-log-maxsize: "1000000"
          extraVolumes:
            - name: audit
              hostPath: /audit
              mountPath: /audit
              pathType: Directory
