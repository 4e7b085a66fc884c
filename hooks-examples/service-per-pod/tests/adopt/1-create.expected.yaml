# Written by `metacontroller test --update`. You may delete fields, but list every child.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
---
apiVersion: v1
kind: Service
metadata:
  name: cache-0
spec:
  ports:
  - name: memcache
    port: 11211
    protocol: TCP
  selector:
    statefulset.kubernetes.io/pod-name: cache-0
---
apiVersion: v1
kind: Service
metadata:
  name: cache-1
spec:
  ports:
  - name: memcache
    port: 11211
    protocol: TCP
  selector:
    statefulset.kubernetes.io/pod-name: cache-1
