# A finalizer holds up the app's deletion, so that the case can see the Job and the database wait for it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  finalizers: [example.com/hold]
---
apiVersion: example.com/v1
kind: WebApp
metadata:
  name: shop
  annotations: {metacontroller.k8s.io/delete: "true"}
