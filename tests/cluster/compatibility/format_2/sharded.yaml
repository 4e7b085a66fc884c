# The status that two replicas share. One has let a deletion through, and holds two more.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-sharded
  uid: 6fdb58fd-5e4f-4f22-9bf0-e970aa5d48d3
  creationTimestamp: '2027-01-01T05:45:21Z'
  labels:
    kubernetes.io/metadata.name: format-2-sharded
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: '2027-01-01T05:45:21Z'
  generation: 1
  name: format-2-sharded
  uid: 30add13f-7cbb-416d-b9ce-7af0c7327a44
spec:
  childResources:
  - apiVersion: v1
    resource: configmaps
  deletionLimit:
    count: 2
    windowSeconds: 2000000000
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
        sample: sharded
    resource: things
status:
  conditions:
  - lastTransitionTime: '2027-01-01T05:45:21Z'
    message: the controller is running
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: Ready
  - lastTransitionTime: '2027-01-01T05:45:22Z'
    message: deletionLimit holds ConfigMap format-2-sharded/a, ConfigMap format-2-sharded/b; fix the hook, or give the annotation metacontroller.k8s.io/approve-deletions a new value
    observedGeneration: 1
    reason: LimitReached
    status: 'True'
    type: DeletionsHeld
  deletions:
    approval: ''
    latest: 1798782322
    recent: 1
  deletionsByReplica:
  - approval: ''
    held:
    - 41432b0b-4138-43ce-befd-98228f15816c
    - 4b3dc6d0-5c80-4d4a-86f1-c577db805f21
    latest: 1798782322
    recent: 1
    replica: metacontroller_420291aa-510d-43cd-9a8f-ae664441f2f7
  failing: 0
  finalizing: 0
  lastSeen: '2027-01-01T05:45:21Z'
  looping: 0
  observedGeneration: 1
  parents: 1
  paused: 0
  shards:
  - approval: ''
    buckets: 32-63
    conditions:
    - message: the controller is running
      reason: Running
      status: 'True'
      type: Ready
    failing: 0
    finalizing: 0
    held: 2
    heldChildren:
    - ConfigMap format-2-sharded/a
    - ConfigMap format-2-sharded/b
    holding: true
    looping: 0
    observedGeneration: 1
    parents: 1
    paused: 0
    replica: metacontroller_420291aa-510d-43cd-9a8f-ae664441f2f7
    waiting: 0
  - approval: ''
    buckets: 0-31
    conditions:
    - message: the controller is running
      reason: Running
      status: 'True'
      type: Ready
    failing: 0
    finalizing: 0
    looping: 0
    observedGeneration: 1
    parents: 0
    paused: 0
    replica: metacontroller_550a3008-e930-4536-b5cd-ed36c385a2c4
    waiting: 0
  waiting: 0
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2027-01-01T05:45:21Z'
  generation: 3
  labels:
    sample: sharded
  name: one
  namespace: format-2-sharded
  uid: faf24e6e-9cd3-4545-b27e-91a77dfeb502
spec:
  want: []
status:
  observedGeneration: 3
  seen: 2
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: a
  namespace: format-2-sharded
  uid: 4b3dc6d0-5c80-4d4a-86f1-c577db805f21
  creationTimestamp: '2027-01-01T05:45:21Z'
  labels:
    controller-uid: faf24e6e-9cd3-4545-b27e-91a77dfeb502
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"faf24e6e-9cd3-4545-b27e-91a77dfeb502"},"name":"a","namespace":"format-2-sharded"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: faf24e6e-9cd3-4545-b27e-91a77dfeb502
    controller: true
    blockOwnerDeletion: true
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: b
  namespace: format-2-sharded
  uid: 41432b0b-4138-43ce-befd-98228f15816c
  creationTimestamp: '2027-01-01T05:45:21Z'
  labels:
    controller-uid: faf24e6e-9cd3-4545-b27e-91a77dfeb502
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"faf24e6e-9cd3-4545-b27e-91a77dfeb502"},"name":"b","namespace":"format-2-sharded"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: faf24e6e-9cd3-4545-b27e-91a77dfeb502
    controller: true
    blockOwnerDeletion: true
