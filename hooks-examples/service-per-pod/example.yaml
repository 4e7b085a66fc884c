# Made by hand, before there was a controller.
apiVersion: v1
kind: Service
metadata:
  name: cache-0
spec:
  type: NodePort
  selector: {statefulset.kubernetes.io/pod-name: cache-0}
  ports:
    - {name: memcache, port: 11211, nodePort: 31211}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
  annotations: {example.com/service-per-pod: "true"}
spec:
  replicas: 2
  serviceName: cache
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: memcached
          image: memcached:1.6-alpine
          ports:
            - {name: memcache, containerPort: 11211}
