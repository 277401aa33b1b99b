---
# Source: shop/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: shop
  namespace: "team-a"
  labels:
    app.kubernetes.io/managed-by: Helm
type: Opaque
data:
  password: aHVudGVyMg==
  unset:
---
# Source: shop/templates/empty.yaml
---
# Source: shop/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
  annotations:
data:
  debug: "no"
  port: "0800"
  site.conf: |
    listen 80;
    # Grüße
---
# Source: shop/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: team-a
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      securityContext:
        runAsUser: 1000660000
      imagePullSecrets:
        - name: regcred
      containers:
        - name: shop
          image: registry.example.com/shop:1.10
          resources:
            limits: {cpu: 0.5}
          envFrom:
            - secretRef: {name: shop}
            - configMapRef: {name: shop}
