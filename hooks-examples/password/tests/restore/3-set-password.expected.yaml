# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: v1
kind: Secret
metadata:
  name: orders-db
data:
  password: (any)
  username: (any)
