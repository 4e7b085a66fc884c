# The Lease of two replicas that divide the buckets.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-lease
  uid: f62ef8f8-806d-4a8b-970f-668da41cead5
  creationTimestamp: '2027-01-01T05:45:13Z'
  labels:
    kubernetes.io/metadata.name: format-2-lease
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
kind: Lease
apiVersion: coordination.k8s.io/v1
metadata:
  name: metacontroller
  namespace: format-2-lease
  uid: ced99540-054e-4c6a-a47a-feeee4896ac9
  creationTimestamp: '2027-01-01T05:45:14Z'
  annotations:
    metacontroller.k8s.io/shards: '[{"replica":"metacontroller_550a3008-e930-4536-b5cd-ed36c385a2c4","renewals":9,"buckets":"0-31"},{"replica":"metacontroller_420291aa-510d-43cd-9a8f-ae664441f2f7","renewals":8,"buckets":"32-63"}]'
spec:
  holderIdentity: sharded-replicas
  leaseDurationSeconds: 15
  acquireTime: '2027-01-01T05:45:14.824622Z'
  renewTime: '2027-01-01T05:45:29.974039Z'
  leaseTransitions: 0
