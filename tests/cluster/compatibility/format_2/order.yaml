# One child that depends on another, and one that is not created until a Pod is ready.
# The parent has the conditions Synced and Ready.
kind: Namespace
apiVersion: v1
metadata:
  name: format-2-order
  uid: 48f7f5b2-4c7c-4281-baf1-02c17f40bab2
  creationTimestamp: '2027-01-01T05:44:59Z'
  labels:
    kubernetes.io/metadata.name: format-2-order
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
  name: format-2-order
  uid: dc3db1ff-77c9-4d2f-b19d-f82dfa3e62ff
spec:
  childResources:
  - apiVersion: v1
    resource: configmaps
    updateStrategy:
      method: InPlace
  - apiVersion: v1
    resource: pods
    updateStrategy:
      method: Recreate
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
        sample: order
    readyCondition: true
    resource: things
    syncedCondition: true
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
  waiting: 1
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2027-01-01T05:44:59Z'
  generation: 1
  labels:
    sample: order
  name: one
  namespace: format-2-order
  uid: b578ebde-d356-4a5d-946d-e748ede46416
spec:
  want:
  - apiVersion: v1
    data:
      v: '1'
    kind: ConfigMap
    metadata:
      name: base
  - apiVersion: v1
    data:
      v: '1'
    kind: ConfigMap
    metadata:
      annotations:
        metacontroller.k8s.io/depends-on: ConfigMap/base
      name: dependent
  - apiVersion: v1
    kind: Pod
    metadata:
      name: slow
    spec:
      containers:
      - image: app:1
        name: app
  - apiVersion: v1
    data:
      v: '1'
    kind: ConfigMap
    metadata:
      annotations:
        metacontroller.k8s.io/depends-on: Pod/slow
      name: waiting
status:
  conditions:
  - lastTransitionTime: '2027-01-01T05:45:00Z'
    message: ConfigMap format-2-order/waiting waits for Pod format-2-order/slow, which is not ready
    observedGeneration: 1
    reason: Waiting
    status: 'False'
    type: Synced
  - lastTransitionTime: '2027-01-01T05:45:00Z'
    message: Pod format-2-order/slow is not ready; ConfigMap format-2-order/waiting does not exist yet
    observedGeneration: 1
    reason: ChildrenNotReady
    status: 'False'
    type: Ready
  seen: 3
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: base
  namespace: format-2-order
  uid: c2d497cc-2c10-4d87-9038-07f84652b5b4
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    controller-uid: b578ebde-d356-4a5d-946d-e748ede46416
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"v":"1"},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"b578ebde-d356-4a5d-946d-e748ede46416"},"name":"base","namespace":"format-2-order"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: b578ebde-d356-4a5d-946d-e748ede46416
    controller: true
    blockOwnerDeletion: true
data:
  v: '1'
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: dependent
  namespace: format-2-order
  uid: e483b41e-2b98-4b45-b12c-0ef7f46a3bf4
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    controller-uid: b578ebde-d356-4a5d-946d-e748ede46416
  annotations:
    metacontroller.k8s.io/depends-on: ConfigMap/base
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"v":"1"},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"b578ebde-d356-4a5d-946d-e748ede46416"},"name":"dependent","namespace":"format-2-order"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: b578ebde-d356-4a5d-946d-e748ede46416
    controller: true
    blockOwnerDeletion: true
data:
  v: '1'
---
kind: Pod
apiVersion: v1
metadata:
  name: slow
  namespace: format-2-order
  uid: da31d305-ba83-420c-a61b-9de5314a6832
  generation: 1
  creationTimestamp: '2027-01-01T05:45:00Z'
  labels:
    controller-uid: b578ebde-d356-4a5d-946d-e748ede46416
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"controller-uid":"b578ebde-d356-4a5d-946d-e748ede46416"},"name":"slow","namespace":"format-2-order"},"spec":{"containers":[{"image":"app:1","name":"app"}]}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: b578ebde-d356-4a5d-946d-e748ede46416
    controller: true
    blockOwnerDeletion: true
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
  qosClass: BestEffort
