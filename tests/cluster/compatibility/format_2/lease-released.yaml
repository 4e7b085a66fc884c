# The Lease after the last replica has stopped.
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
spec:
  holderIdentity: ''
  leaseDurationSeconds: 1
  acquireTime: '2027-01-01T05:45:14.824622Z'
  renewTime: '2027-01-01T05:45:31.369228Z'
  leaseTransitions: 0
