apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: pull-secret
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {"registry.example": {"username": "reader", "password": "change-me"}}}'
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: {example.com/pull-secret: "true"}
