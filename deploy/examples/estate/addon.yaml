# The cluster-wide objects of every member. To make such an add-on of a chart, use atollctl wrap --addon.
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedAddon
metadata:
  name: platform
spec:
  variables: true
  manifests:
    - apiVersion: scheduling.k8s.io/v1
      kind: PriorityClass
      metadata:
        name: business-critical
      value: 100000
    - apiVersion: networking.k8s.io/v1
      kind: IngressClass
      metadata:
        name: public
      spec:
        controller: example.com/ingress-controller
    - apiVersion: v1
      kind: ConfigMap
      metadata:
        name: cluster-identity
        namespace: kube-public
      data:
        name: ${cluster.name}
        environment: ${cluster.labels.env}
