# Each member serves the site under a host name of its own, such as www.eu-1.prod.example.com.
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedWorkload
metadata:
  name: routes
  namespace: website
spec:
  variables: true
  manifests:
    - apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata:
        name: www
      spec:
        ingressClassName: public
        rules:
          - host: www.${cluster.name}.${cluster.labels.env}.example.com
            http:
              paths:
                - path: /
                  pathType: Prefix
                  backend:
                    service: {name: www, port: {number: 80}}
