# A composite's patches: beside another manager's key, beside a key that came as stringData, under force, and
# in a status. The parent has the record and the finalizer, and each target has the field manager.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-patches
  uid: b6eb1200-45a1-433a-bad3-d09bfe3a1244
  creationTimestamp: '2027-01-01T05:44:59Z'
  labels:
    kubernetes.io/metadata.name: format-2-patches
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: '2027-01-01T05:44:59Z'
  generation: 1
  name: format-2-patches
  uid: 8f8b37b8-59e8-41da-bfda-fa337c54ba2c
spec:
  childResources: []
  generateSelector: true
  hooks:
    customize:
      version: v1
      webhook:
        url: $CUSTOMIZE_URL
    sync:
      version: v1
      webhook:
        url: $SYNC_URL
  parentResource:
    apiVersion: lab.test/v1
    labelSelector:
      matchLabels:
        sample: patches
    resource: things
  patchResources:
  - apiVersion: v1
    resource: configmaps
  - apiVersion: v1
    resource: secrets
  - apiVersion: v1
    force: true
    resource: serviceaccounts
  - apiVersion: v1
    resource: pods
    status: true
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
    metacontroller.k8s.io/patches-composite-format-2-patches: '[{"apiVersion":"v1","kind":"ConfigMap","names":["format-2-patches/shared"]},{"apiVersion":"v1","kind":"Pod","names":["format-2-patches/gated"]},{"apiVersion":"v1","kind":"Secret","names":["format-2-patches/applied"]},{"apiVersion":"v1","kind":"ServiceAccount","names":["format-2-patches/forced"],"force":true}]'
  creationTimestamp: '2027-01-01T05:44:59Z'
  finalizers:
  - metacontroller.io/patches-composite-format-2-patches
  generation: 1
  labels:
    sample: patches
  managedFields:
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
        f:related: {}
    manager: python-requests
    operation: Update
    time: '2027-01-01T05:44:59Z'
  - apiVersion: lab.test/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:metacontroller.k8s.io/patches-composite-format-2-patches: {}
        f:finalizers:
          .: {}
          v:"metacontroller.io/patches-composite-format-2-patches": {}
    manager: metacontroller
    operation: Update
    time: '2027-01-01T05:45:01Z'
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
    time: '2027-01-01T05:45:01Z'
  name: one
  namespace: format-2-patches
  uid: 1c8624de-806a-4928-82cf-7025224bbaa5
spec:
  patches:
  - apiVersion: v1
    data:
      extra: dropped later
      ours: '1'
    kind: ConfigMap
    metadata:
      name: shared
  - apiVersion: v1
    kind: Secret
    metadata:
      name: applied
    stringData:
      ours: '2'
  - apiVersion: v1
    automountServiceAccountToken: false
    kind: ServiceAccount
    metadata:
      name: forced
  - apiVersion: v1
    kind: Pod
    metadata:
      name: gated
    status:
      conditions:
      - status: 'True'
        type: gate
  related:
  - apiVersion: v1
    resource: configmaps
  - apiVersion: v1
    resource: secrets
  - apiVersion: v1
    resource: serviceaccounts
  - apiVersion: v1
    resource: pods
status:
  observedGeneration: 1
  seen: 0
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: shared
  namespace: format-2-patches
  uid: 38d764b4-a05b-455b-a30b-460b11e0628b
  creationTimestamp: '2027-01-01T05:44:59Z'
  managedFields:
  - manager: metacontroller/composite/format-2-patches/Thing.lab.test/format-2-patches/one
    operation: Apply
    apiVersion: v1
    time: '2027-01-01T05:45:01Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:extra: {}
        f:ours: {}
  - manager: python-requests
    operation: Update
    apiVersion: v1
    time: '2027-01-01T05:44:59Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:theirs: {}
data:
  extra: dropped later
  ours: '1'
  theirs: '1'
---
kind: Secret
apiVersion: v1
metadata:
  name: applied
  namespace: format-2-patches
  uid: 99c7641b-3a6b-46c2-81f5-51cadc95e7ab
  creationTimestamp: '2027-01-01T05:44:59Z'
  managedFields:
  - manager: helm
    operation: Apply
    apiVersion: v1
    time: '2027-01-01T05:44:59Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:stringData:
        f:theirs: {}
  - manager: metacontroller/composite/format-2-patches/Thing.lab.test/format-2-patches/one
    operation: Apply
    apiVersion: v1
    time: '2027-01-01T05:45:01Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:ours: {}
data:
  ours: Mg==
  theirs: MQ==
type: Opaque
---
kind: ServiceAccount
apiVersion: v1
metadata:
  name: forced
  namespace: format-2-patches
  uid: b7cadf7a-77a2-45cf-9fc9-0c7337f856e4
  creationTimestamp: '2027-01-01T05:44:59Z'
  managedFields:
  - manager: metacontroller/composite/format-2-patches/Thing.lab.test/format-2-patches/one
    operation: Apply
    apiVersion: v1
    time: '2027-01-01T05:45:01Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:automountServiceAccountToken: {}
automountServiceAccountToken: false
---
kind: Pod
apiVersion: v1
metadata:
  name: gated
  namespace: format-2-patches
  uid: 90f49d61-f729-472d-bcc3-bfbffbc5c96e
  generation: 1
  creationTimestamp: '2027-01-01T05:44:59Z'
  managedFields:
  - manager: metacontroller/composite/format-2-patches/Thing.lab.test/format-2-patches/one
    operation: Apply
    apiVersion: v1
    time: '2027-01-01T05:45:01Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:conditions:
          k:{"type":"gate"}:
            .: {}
            f:status: {}
            f:type: {}
    subresource: status
  - manager: python-requests
    operation: Update
    apiVersion: v1
    time: '2027-01-01T05:44:59Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:containers:
          k:{"name":"app"}:
            .: {}
            f:image: {}
            f:imagePullPolicy: {}
            f:name: {}
            f:resources: {}
            f:terminationMessagePath: {}
            f:terminationMessagePolicy: {}
        f:dnsPolicy: {}
        f:enableServiceLinks: {}
        f:restartPolicy: {}
        f:schedulerName: {}
        f:securityContext: {}
        f:terminationGracePeriodSeconds: {}
spec:
  containers:
  - name: app
    image: app:1
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: IfNotPresent
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  securityContext: {}
  schedulerName: default-scheduler
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
status:
  phase: Pending
  conditions:
  - type: gate
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: null
  qosClass: BestEffort
