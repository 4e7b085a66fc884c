apiVersion: example.com/v1
kind: WorkerPool
metadata:
  name: mail
spec:
  image: nginx:1.27-alpine
  replicas: 3
