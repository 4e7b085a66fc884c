apiVersion: v1
kind: Secret
metadata:
  name: shop-db
stringData:
  password: change-me
---
apiVersion: example.com/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: registry.example/shop:1
  passwordSecret: shop-db
