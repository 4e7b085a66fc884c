# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: example.com/v1
kind: App
metadata:
  name: hello
status:
  conditions:
  - message: every write succeeded
    reason: Synced
    status: 'True'
    type: Synced
  - message: every child is ready
    reason: ChildrenReady
    status: 'True'
    type: Ready
  readyReplicas: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 1
  selector:
    matchLabels:
      example.com/app: hello
  template:
    metadata:
      labels:
        example.com/app: hello
    spec:
      containers:
      - image: nginx:1.28-alpine
        name: app
        ports:
        - containerPort: 80
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  ports:
  - port: 80
    targetPort: 80
  selector:
    example.com/app: hello
