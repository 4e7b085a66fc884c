# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: example.com/v1
kind: Website
metadata:
  name: hello
status:
  ready: 2
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
data:
  index.html: Hello again
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 2
  selector:
    matchLabels:
      example.com/website: hello
  template:
    metadata:
      labels:
        example.com/website: hello
    spec:
      containers:
      - image: nginx:1.28-alpine
        name: nginx
        volumeMounts:
        - mountPath: /usr/share/nginx/html
          name: page
      volumes:
      - configMap:
          name: hello
        name: page
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  ports:
  - port: 80
  selector:
    example.com/website: hello
