apiVersion: example.com/v1
kind: Website
metadata:
  name: hello
spec:
  page: Hello again
  replicas: 2
