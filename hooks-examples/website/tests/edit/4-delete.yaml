apiVersion: example.com/v1
kind: Website
metadata:
  name: hello
  annotations: {metacontroller.k8s.io/delete: "true"}
