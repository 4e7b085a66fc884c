# A status that a decorator wrote. Only managedFields show which keys those are.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-decorator-status
  uid: 4ff8b7a7-f969-40b7-97d7-a4e7119c1150
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    kubernetes.io/metadata.name: format-2-decorator-status
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  creationTimestamp: '2027-01-01T05:45:00Z'
  generation: 1
  name: format-2-decorator-status
  uid: 41823b6d-894f-4f72-8943-7cc68b8db80a
spec:
  attachments: []
  hooks:
    sync:
      version: v1
      webhook:
        url: $SYNC_URL
  resources:
  - apiVersion: lab.test/v1
    labelSelector:
      matchLabels:
        sample: decorator-status
    resource: things
status:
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
    sample: decorator-status
  managedFields:
  - apiVersion: lab.test/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:extra: {}
        f:phase: {}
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
        f:status:
          .: {}
          f:extra: {}
          f:phase: {}
    manager: python-requests
    operation: Update
    time: '2027-01-01T05:45:00Z'
  name: one
  namespace: format-2-decorator-status
  uid: 3e9cc99f-e25b-49fc-9535-1a0318d0e252
spec:
  status:
    extra: dropped later
    phase: Decorated
status:
  extra: dropped later
  phase: Decorated
