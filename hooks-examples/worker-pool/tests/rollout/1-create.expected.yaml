# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: example.com/v1
kind: WorkerPool
metadata:
  name: mail
status:
  conditions:
  - message: (any)
    reason: OnLatestRevision
    status: 'True'
    type: Updated
  ready: 3
---
apiVersion: v1
kind: Pod
metadata:
  name: mail-0
spec:
  containers:
  - image: nginx:1.27-alpine
    name: worker
---
apiVersion: v1
kind: Pod
metadata:
  name: mail-1
spec:
  containers:
  - image: nginx:1.27-alpine
    name: worker
---
apiVersion: v1
kind: Pod
metadata:
  name: mail-2
spec:
  containers:
  - image: nginx:1.27-alpine
    name: worker
