# A controller whose only parent fails, since the hook's reply is invalid.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-failing
  uid: 714196e0-13b8-43f7-9aa3-316bcb222045
  creationTimestamp: '2026-12-26T09:23:59Z'
  labels:
    kubernetes.io/metadata.name: format-1-failing
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: '2026-12-26T09:23:59Z'
  generation: 1
  name: format-1-failing
  uid: c4307fb3-1d00-4e5a-99ff-0e27ab2a2ac8
spec:
  childResources:
  - apiVersion: v1
    resource: configmaps
  generateSelector: true
  hooks:
    sync:
      version: v1
      webhook:
        url: $SYNC_URL
  parentResource:
    apiVersion: lab.test/v1
    labelSelector:
      matchLabels:
        sample: failing
    resource: things
status:
  conditions:
  - lastTransitionTime: '2026-12-26T09:23:59Z'
    message: the controller is running
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: Ready
  failing: 1
  failingParents:
  - error: 'the sync hook''s reply is malformed: children: must be a valid list'
    name: one
    namespace: format-1-failing
  lastError: 'the sync hook''s reply is malformed: children: must be a valid list'
  observedGeneration: 1
  parents: 1
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2026-12-26T09:23:59Z'
  generation: 1
  labels:
    sample: failing
  name: one
  namespace: format-1-failing
  uid: 4814e0a9-6df9-400f-985b-174363134385
spec:
  want: not a list
