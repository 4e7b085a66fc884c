# A deletionLimit of two that has let one deletion through, and holds two more.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-held
  uid: 316694b6-d9ed-4aa7-aa8f-aab243751102
  creationTimestamp: '2026-12-26T09:23:58Z'
  labels:
    kubernetes.io/metadata.name: format-1-held
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: '2026-12-26T09:23:58Z'
  generation: 1
  name: format-1-held
  uid: 6a91a351-48f7-4f6f-823e-9f228cf3864b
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
  - lastTransitionTime: '2026-12-26T09:23:58Z'
    message: the controller is running
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: Ready
  - lastTransitionTime: '2026-12-26T09:23:58Z'
    message: deletionLimit holds ConfigMap format-1-held/a, ConfigMap format-1-held/b; fix the hook, or give the annotation metacontroller.k8s.io/approve-deletions a new value
    observedGeneration: 1
    reason: LimitReached
    status: 'True'
    type: DeletionsHeld
  deletions:
    approval: ''
    latest: 1798277038
    recent: 1
  failing: 0
  observedGeneration: 1
  parents: 1
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2026-12-26T09:23:58Z'
  generation: 3
  labels:
    sample: held
  name: one
  namespace: format-1-held
  uid: 20eacb26-8d41-4905-9f06-42de0be15f4d
spec:
  want: []
status:
  observedGeneration: 3
  seen: 2
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: a
  namespace: format-1-held
  uid: 5e1972d2-3c5f-4142-a76f-b9dcd66cb264
  creationTimestamp: '2026-12-26T09:23:58Z'
  labels:
    controller-uid: 20eacb26-8d41-4905-9f06-42de0be15f4d
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"20eacb26-8d41-4905-9f06-42de0be15f4d"},"name":"a","namespace":"format-1-held"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 20eacb26-8d41-4905-9f06-42de0be15f4d
    controller: true
    blockOwnerDeletion: true
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: b
  namespace: format-1-held
  uid: 59245794-eede-4e6a-aa95-11046865f43e
  creationTimestamp: '2026-12-26T09:23:58Z'
  labels:
    controller-uid: 20eacb26-8d41-4905-9f06-42de0be15f4d
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"20eacb26-8d41-4905-9f06-42de0be15f4d"},"name":"b","namespace":"format-1-held"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 20eacb26-8d41-4905-9f06-42de0be15f4d
    controller: true
    blockOwnerDeletion: true
