# The Service cache-0 of example.yaml is there already, and is adopted.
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
