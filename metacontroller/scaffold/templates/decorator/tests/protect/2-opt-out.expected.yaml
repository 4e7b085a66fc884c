# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
