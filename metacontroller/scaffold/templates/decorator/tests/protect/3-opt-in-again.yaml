apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
  annotations: {example.com/protect: "true"}
spec:
  replicas: 2
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      containers:
        - {name: web, image: "nginx:1.28-alpine"}
