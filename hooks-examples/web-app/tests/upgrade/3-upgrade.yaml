# The new migration runs while the old app keeps serving.
apiVersion: example.com/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: registry.example/shop:2
  passwordSecret: shop-db
