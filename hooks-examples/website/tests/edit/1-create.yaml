apiVersion: example.com/v1
kind: Website
metadata:
  name: hello
spec:
  page: Hello, world
  replicas: 1
