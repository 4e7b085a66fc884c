# Written by `metacontroller test --update`. Trim it to what matters, but list every child.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
