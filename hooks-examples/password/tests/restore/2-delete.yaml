# The Secret stays.
apiVersion: example.com/v1
kind: Password
metadata:
  name: orders-db
  annotations: {metacontroller.k8s.io/delete: "true"}
