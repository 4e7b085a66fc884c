apiVersion: example.com/v1
kind: Password
metadata:
  name: orders-db
spec:
  username: orders
