# Edited after --update: the node port is not the hook's, and shows that the Service was adopted in place.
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
    nodePort: 31211
    port: 11211
    protocol: TCP
  selector:
    statefulset.kubernetes.io/pod-name: cache-0
