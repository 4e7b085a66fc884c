# Two parents, of which the second is on the canary.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-canary
  uid: c133dcc9-af77-49d0-9a5d-634cd6364a00
  creationTimestamp: '2027-01-01T05:44:59Z'
  labels:
    kubernetes.io/metadata.name: format-2-canary
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: '2027-01-01T05:45:00Z'
  generation: 1
  name: format-2-canary
  uid: 619c8d37-e675-4369-842e-24556f5c05f2
spec:
  canary:
    hooks:
      sync:
        version: v1
        webhook:
          url: $CANARY_URL
    parentSelector:
      matchLabels:
        ring: first
  childResources:
  - apiVersion: v1
    resource: configmaps
    updateStrategy:
      method: InPlace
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
        sample: canary
    resource: things
status:
  canary:
    failing: 0
    parents: 1
  conditions:
  - lastTransitionTime: '2027-01-01T05:45:00Z'
    message: the controller is running
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: Ready
  failing: 0
  finalizing: 0
  lastSeen: '2027-01-01T05:45:00Z'
  looping: 0
  observedGeneration: 1
  parents: 2
  paused: 0
  waiting: 0
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2027-01-01T05:45:00Z'
  generation: 1
  labels:
    sample: canary
  name: one
  namespace: format-2-canary
  uid: 1cc2369a-8254-40a2-9810-21b88a67dbd7
spec:
  want:
  - apiVersion: v1
    data:
      v: '1'
    kind: ConfigMap
    metadata:
      name: one
status:
  observedGeneration: 1
  seen: 1
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2027-01-01T05:45:00Z'
  generation: 1
  labels:
    ring: first
    sample: canary
  name: two
  namespace: format-2-canary
  uid: 7e768c43-be8a-45f8-8be9-4f738680cb85
spec:
  want:
  - apiVersion: v1
    data:
      v: '1'
    kind: ConfigMap
    metadata:
      name: two
status:
  observedGeneration: 1
  seen: 1
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: one
  namespace: format-2-canary
  uid: d0ebfee5-b058-4907-bf39-8bba35375ba0
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    controller-uid: 1cc2369a-8254-40a2-9810-21b88a67dbd7
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"v":"1"},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"1cc2369a-8254-40a2-9810-21b88a67dbd7"},"name":"one","namespace":"format-2-canary"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 1cc2369a-8254-40a2-9810-21b88a67dbd7
    controller: true
    blockOwnerDeletion: true
data:
  v: '1'
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: two
  namespace: format-2-canary
  uid: 9e2c09e8-77fd-4b8f-acfc-5041092099c0
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    controller-uid: 7e768c43-be8a-45f8-8be9-4f738680cb85
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"v":"1"},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"7e768c43-be8a-45f8-8be9-4f738680cb85"},"name":"two","namespace":"format-2-canary"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: two
    uid: 7e768c43-be8a-45f8-8be9-4f738680cb85
    controller: true
    blockOwnerDeletion: true
data:
  v: '1'
