# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: example.com/v1
kind: ConfigCopy
metadata:
  name: settings
status:
  copies: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: team-b
data:
  region: south
