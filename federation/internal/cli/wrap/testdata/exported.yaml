apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    namespace: default
    uid: 0c5e2a52-6f1c-4b0e-9d53-3a1d6c0f8e11
    resourceVersion: "812"
    creationTimestamp: "2030-01-01T12:00:00Z"
    finalizers: [service.kubernetes.io/load-balancer-cleanup]
    labels: {app: web, atoll.dev/federation: old}
    annotations: {atoll.dev/source: FederatedWorkload/default/web}
  spec:
    clusterIP: 10.96.0.17
    clusterIPs: [10.96.0.17]
    ports: [{port: 80}]
  status: {loadBalancer: {}}
- apiVersion: v1
  kind: Secret
  metadata:
    name: web
    namespace: default
    uid: 7b0d9c1e-52aa-4f6b-8c27-91e4f3a2d5b0
    resourceVersion: "813"
    ownerReferences: [{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, name: web, uid: "1", controller: true}]
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"old":"hunter1"}}'
  data: {password: aHVudGVyMg==}
