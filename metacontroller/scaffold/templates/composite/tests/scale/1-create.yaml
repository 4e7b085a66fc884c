apiVersion: example.com/v1
kind: App
metadata:
  name: hello
spec:
  image: nginx:1.28-alpine
