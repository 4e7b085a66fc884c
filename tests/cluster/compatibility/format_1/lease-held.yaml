# The Lease of a leader.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-lease
  uid: dd19d50a-5548-439c-926d-a00632d85a66
  creationTimestamp: '2026-12-26T09:23:51Z'
  labels:
    kubernetes.io/metadata.name: format-1-lease
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: metacontroller
  namespace: format-1-lease
  uid: fc3256b7-3d34-43a7-9b0d-f234c45a3d87
  creationTimestamp: '2026-12-26T09:23:52Z'
spec:
  holderIdentity: metacontroller-0_193d3a64-bee9-4efd-920c-59eb1336a5fd
  leaseDurationSeconds: 15
  acquireTime: '2026-12-26T09:23:52.851518Z'
  renewTime: '2026-12-26T09:24:05.171506Z'
  leaseTransitions: 0
