# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: example.com/v1
kind: Password
metadata:
  name: orders-db
status:
  ready: true
---
apiVersion: v1
kind: Secret
metadata:
  name: orders-db
data:
  password: (any)
  username: (any)
