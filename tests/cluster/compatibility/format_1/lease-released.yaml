# The same Lease, after its holder was sent SIGTERM.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: metacontroller
  namespace: format-1-lease
  uid: fc3256b7-3d34-43a7-9b0d-f234c45a3d87
  creationTimestamp: '2026-12-26T09:23:52Z'
spec:
  holderIdentity: ''
  leaseDurationSeconds: 1
  acquireTime: '2026-12-26T09:23:52.851518Z'
  renewTime: '2026-12-26T09:24:05.171506Z'
  leaseTransitions: 0
