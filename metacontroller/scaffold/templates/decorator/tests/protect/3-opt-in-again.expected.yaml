# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hello
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: hello
