apiVersion: v1
kind: Service
metadata:
  name: orders
  annotations:
    example.com/allow-from: storefront, billing
spec:
  selector: {app: orders}
  ports:
    - {port: 80, targetPort: 8080}
