# Written by hand: --update records what is there, and here it matters what is not.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hello
  annotations: {metacontroller.k8s.io/delete: "true"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
  finalizers: null
