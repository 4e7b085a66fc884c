# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
---
apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: team-a
data:
  .dockerconfigjson: (any)
type: kubernetes.io/dockerconfigjson
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: team-a
imagePullSecrets:
- name: registry
