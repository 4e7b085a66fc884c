# A cluster-scoped child of a namespaced parent, under a rule without `outside`.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-cluster-scoped
  uid: 4d7da86a-249f-4c44-8d4a-c7d935657657
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    kubernetes.io/metadata.name: format-2-cluster-scoped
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
  name: format-2-cluster-scoped
  uid: 7053074e-88d7-4972-b4d8-1f9f90f4ea5b
spec:
  childResources:
  - apiVersion: rbac.authorization.k8s.io/v1
    resource: clusterroles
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
        sample: cluster-scoped
    resource: things
status:
  conditions:
  - lastTransitionTime: '2027-01-01T05:45:01Z'
    message: the controller is running
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: Ready
  failing: 0
  finalizing: 0
  lastSeen: '2027-01-01T05:45:01Z'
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
  generation: 1
  labels:
    sample: cluster-scoped
  managedFields:
  - apiVersion: lab.test/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:observedGeneration: {}
        f:seen: {}
    manager: metacontroller
    operation: Update
    subresource: status
    time: '2027-01-01T05:45:00Z'
  - apiVersion: lab.test/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:sample: {}
      f:spec:
        .: {}
        f:want: {}
    manager: python-requests
    operation: Update
    time: '2027-01-01T05:45:00Z'
  name: one
  namespace: format-2-cluster-scoped
  uid: 1a9de3f7-25de-452a-9c66-e44f15e4caea
spec:
  want:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: format-2-cluster-scoped
    rules:
    - apiGroups:
      - ''
      resources:
      - pods
      verbs:
      - get
status:
  observedGeneration: 1
  seen: 0
---
kind: ClusterRole
apiVersion: rbac.authorization.k8s.io/v1
metadata:
  name: format-2-cluster-scoped
  uid: 8025a5ae-3ddd-4f81-a56c-649615289764
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    controller-uid: 1a9de3f7-25de-452a-9c66-e44f15e4caea
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","metadata":{"labels":{"controller-uid":"1a9de3f7-25de-452a-9c66-e44f15e4caea"},"name":"format-2-cluster-scoped"},"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 1a9de3f7-25de-452a-9c66-e44f15e4caea
    controller: true
    blockOwnerDeletion: true
  managedFields:
  - manager: metacontroller
    operation: Update
    apiVersion: rbac.authorization.k8s.io/v1
    time: '2027-01-01T05:45:00Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:metacontroller.k8s.io/last-applied-configuration: {}
        f:labels:
          .: {}
          f:controller-uid: {}
        f:ownerReferences:
          .: {}
          k:{"uid":"1a9de3f7-25de-452a-9c66-e44f15e4caea"}: {}
      f:rules: {}
rules:
- verbs:
  - get
  apiGroups:
  - ''
  resources:
  - pods
