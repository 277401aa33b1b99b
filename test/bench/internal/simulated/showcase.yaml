# What the showcase has besides its members and its namespaces.
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata: {name: baseline}
spec:
  labels: {pod-security.kubernetes.io/enforce: baseline}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata: {name: pci}
spec:
  labels: {compliance: pci}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: RolloutStrategy
metadata: {name: staging-first}
spec:
  stages:
    - {name: staging, placement: {clusterSelector: {matchLabels: {env: staging}}}, approval: true}
    - {name: europe, placement: {clusterNames: [dublin-1, dublin-2, frankfurt-1, frankfurt-2]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: checkout}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: search}}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedWorkload
metadata: {name: web, namespace: checkout}
spec:
  manifests: [{{deployment "web"}}]
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedWorkload
metadata: {name: cart, namespace: checkout}
spec:
  placement: {clusterNames: [dublin-1, frankfurt-1, virginia-1, oregon-1]}
  manifests: [{{deployment "cart"}}]
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedWorkload
metadata: {name: api, namespace: search}
spec:
  placement: {clusterNames: [tokyo-2, tokyo-1, oregon-1]}
  scheduling: {clusterCount: 2}
  failover: {cluster: {tolerationSeconds: 1}}
  manifests: [{{deployment "api"}}]
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedWorkload
metadata: {name: indexer, namespace: search}
spec:
  placement: {clusterNames: [virginia-2, oregon-2]}
  manifests: [{{deployment "indexer"}}]
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedAddon
metadata: {name: ingress}
spec:
  manifests: [{{deployment "ingress" | inKubeSystem}}]
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedAddon
metadata: {name: gpu-operator}
spec:
  placement: {clusterNames: [virginia-2, oregon-2]}
  manifests: [{{deployment "gpu-operator" | inKubeSystem}}]
