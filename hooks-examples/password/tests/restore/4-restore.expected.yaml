# Edited after --update, which records no Secret's value.
apiVersion: example.com/v1
kind: Password
metadata:
  name: orders-db
status:
  ready: true
---
apiVersion: v1
kind: Secret
metadata:
  name: orders-db
stringData:
  password: kept-across-a-restore
  username: orders
