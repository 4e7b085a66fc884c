# Written by `metacontroller test --update`. Trim it to what matters, but list every child.
apiVersion: v1
kind: Secret
metadata:
  name: orders-db
data:
  password: (any)
  username: (any)
