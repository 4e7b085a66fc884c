# A parent with a child in another namespace, deleted with --cascade=orphan while no daemon ran.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-orphaned
  uid: 575bd114-2402-47d7-9237-7b6281a70526
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    kubernetes.io/metadata.name: format-1-orphaned
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-orphaned-far
  uid: 860b0f6c-dc5b-413f-ac4d-9e66dd6ac18c
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    kubernetes.io/metadata.name: format-1-orphaned-far
    open: format-1-orphaned
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: '2026-12-26T09:23:57Z'
  generation: 1
  name: format-1-orphaned
  uid: a7534dda-4adc-4899-9e06-84089b60d728
spec:
  childResources:
  - apiVersion: v1
    outside:
      namespaceSelector:
        matchLabels:
          open: format-1-orphaned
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
        sample: orphaned
    resource: things
status:
  conditions:
  - lastTransitionTime: '2026-12-26T09:23:58Z'
    message: the controller is running
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: Ready
  failing: 0
  observedGeneration: 1
  parents: 1
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2026-12-26T09:23:57Z'
  deletionGracePeriodSeconds: 0
  deletionTimestamp: '2026-12-26T09:24:06Z'
  finalizers:
  - metacontroller.io/outside-format-1-orphaned
  generation: 2
  labels:
    sample: orphaned
  name: one
  namespace: format-1-orphaned
  uid: baa72c56-0fb5-4736-8461-1a1182faf61a
spec:
  want:
  - apiVersion: v1
    data:
      v: '1'
    kind: ConfigMap
    metadata:
      name: far
      namespace: format-1-orphaned-far
status:
  observedGeneration: 1
  seen: 1
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: ControllerRevision
metadata:
  annotations:
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-orphaned/one
  creationTimestamp: '2026-12-26T09:23:57Z'
  generation: 1
  labels:
    metacontroller.k8s.io/parent-uid: baa72c56-0fb5-4736-8461-1a1182faf61a
  name: outside-72bfa656a582af25959b612992fbafdc
  namespace: format-1-orphaned
  uid: be941cd0-5a73-47e9-b304-48d802d367e9
parentPatch: {}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: far
  namespace: format-1-orphaned-far
  uid: e752d16c-1a16-4ede-907f-40ae2bb6db45
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    controller-uid: baa72c56-0fb5-4736-8461-1a1182faf61a
    metacontroller.k8s.io/parent-uid: baa72c56-0fb5-4736-8461-1a1182faf61a
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"v":"1"},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"baa72c56-0fb5-4736-8461-1a1182faf61a"},"name":"far","namespace":"format-1-orphaned-far"}}'
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-orphaned/one
data:
  v: '1'
