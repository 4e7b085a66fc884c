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
  ingress: []
  podSelector:
    matchLabels:
      app: orders
  policyTypes:
  - Ingress
