# A decorator that patches its own object.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-own-patch
  uid: c46432db-e2b4-4d4a-9f84-51146e3792b2
  creationTimestamp: '2027-01-01T05:44:59Z'
  labels:
    kubernetes.io/metadata.name: format-2-own-patch
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  creationTimestamp: '2027-01-01T05:44:59Z'
  generation: 1
  name: format-2-own-patch
  uid: 7cbb7e46-5627-4b5f-a53c-39d4be775969
spec:
  attachments: []
  hooks:
    sync:
      version: v1
      webhook:
        url: $SYNC_URL
  patchResources:
  - apiVersion: lab.test/v1
    resource: things
  resources:
  - apiVersion: lab.test/v1
    labelSelector:
      matchLabels:
        sample: own-patch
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
  annotations:
    metacontroller.k8s.io/patches-decorator-format-2-own-patch: '[{"apiVersion":"lab.test/v1","kind":"Thing","names":["format-2-own-patch/one"]}]'
  creationTimestamp: '2027-01-01T05:44:59Z'
  finalizers:
  - metacontroller.io/patches-decorator-format-2-own-patch
  generation: 2
  labels:
    sample: own-patch
  managedFields:
  - apiVersion: lab.test/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:tier: {}
    manager: metacontroller/decorator/format-2-own-patch/Thing.lab.test/format-2-own-patch/one
    operation: Apply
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
        f:patches: {}
    manager: python-requests
    operation: Update
    time: '2027-01-01T05:44:59Z'
  - apiVersion: lab.test/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:metacontroller.k8s.io/patches-decorator-format-2-own-patch: {}
        f:finalizers:
          .: {}
          v:"metacontroller.io/patches-decorator-format-2-own-patch": {}
    manager: metacontroller
    operation: Update
    time: '2027-01-01T05:45:00Z'
  - apiVersion: lab.test/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:seen: {}
    manager: metacontroller
    operation: Update
    subresource: status
    time: '2027-01-01T05:45:00Z'
  name: one
  namespace: format-2-own-patch
  uid: 5f67cb0a-adff-40fb-9800-37e651cb4acd
spec:
  patches:
  - apiVersion: lab.test/v1
    kind: Thing
    metadata:
      name: one
    spec:
      tier: default
  tier: default
status:
  seen: 0
