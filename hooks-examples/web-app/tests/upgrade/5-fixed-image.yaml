apiVersion: example.com/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: registry.example/shop:3
  passwordSecret: shop-db
