# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: v1
kind: Service
metadata:
  name: orders
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: orders
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app: storefront
    - podSelector:
        matchLabels:
          app: billing
    ports:
    - port: 8080
      protocol: TCP
  podSelector:
    matchLabels:
      app: orders
  policyTypes:
  - Ingress
