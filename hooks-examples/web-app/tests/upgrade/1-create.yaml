# The database and the migration start. The app waits.
apiVersion: example.com/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: registry.example/shop:1
  passwordSecret: shop-db
