# A deletionLimit of two that has let one deletion through, and holds two more.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-held
  uid: ae89da97-837e-4dc6-9368-cd1c28226604
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    kubernetes.io/metadata.name: format-2-held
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
  name: format-2-held
  uid: cd4f01c8-e730-421e-813c-c15cebbbf2b2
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
        sample: held
    resource: things
status:
  conditions:
  - lastTransitionTime: '2027-01-01T05:45:00Z'
    message: the controller is running
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: Ready
  - lastTransitionTime: '2027-01-01T05:45:01Z'
    message: deletionLimit holds ConfigMap format-2-held/a, ConfigMap format-2-held/b; fix the hook, or give the annotation metacontroller.k8s.io/approve-deletions a new value
    observedGeneration: 1
    reason: LimitReached
    status: 'True'
    type: DeletionsHeld
  deletions:
    approval: ''
    latest: 1798782301
    recent: 1
  failing: 0
  finalizing: 0
  lastSeen: '2027-01-01T05:45:00Z'
  looping: 0
  observedGeneration: 1
  parents: 1
  paused: 0
  waiting: 0
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2027-01-01T05:45:00Z'
  generation: 3
  labels:
    sample: held
  name: one
  namespace: format-2-held
  uid: 19f4a5c1-08ee-488a-b000-28d5db69724f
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
  namespace: format-2-held
  uid: bfaa8f80-761c-4877-9c73-69aec8237d7a
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    controller-uid: 19f4a5c1-08ee-488a-b000-28d5db69724f
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"19f4a5c1-08ee-488a-b000-28d5db69724f"},"name":"a","namespace":"format-2-held"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 19f4a5c1-08ee-488a-b000-28d5db69724f
    controller: true
    blockOwnerDeletion: true
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: b
  namespace: format-2-held
  uid: 3bde77b4-aba3-4dfa-82df-ce6940a376f5
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    controller-uid: 19f4a5c1-08ee-488a-b000-28d5db69724f
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"19f4a5c1-08ee-488a-b000-28d5db69724f"},"name":"b","namespace":"format-2-held"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 19f4a5c1-08ee-488a-b000-28d5db69724f
    controller: true
    blockOwnerDeletion: true
