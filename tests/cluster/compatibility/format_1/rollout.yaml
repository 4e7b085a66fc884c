# A rolling update from app:1 to app:2 that waits for its first Pod to be ready.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-rollout
  uid: 81418e57-0098-4b34-9e83-3493ee648cdf
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    kubernetes.io/metadata.name: format-1-rollout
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
  name: format-1-rollout
  uid: badec47c-2966-48e3-8ba7-10a3f670c1a9
spec:
  childResources:
  - apiVersion: v1
    resource: pods
    updateStrategy:
      method: RollingRecreate
      statusChecks:
        conditions:
        - status: 'True'
          type: Ready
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
        sample: rollout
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
  generation: 2
  labels:
    sample: rollout
  name: one
  namespace: format-1-rollout
  uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
spec:
  want:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: p0
    spec:
      containers:
      - image: app:2
        name: app
  - apiVersion: v1
    kind: Pod
    metadata:
      name: p1
    spec:
      containers:
      - image: app:2
        name: app
status:
  conditions:
  - message: 'child Pod p0 failed status check: required condition type missing: "Ready"'
    reason: RolloutWaiting
    status: 'False'
    type: Updated
  observedGeneration: 2
  seen: 2
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: ControllerRevision
metadata:
  creationTimestamp: '2026-12-26T09:23:58Z'
  generation: 1
  labels:
    controller-uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
    metacontroller.k8s.io/apiGroup: lab.test
    metacontroller.k8s.io/resource: things
  name: things.lab.test-4eabcb8a495f733326e2b8766ad6ec9b105512cf
  namespace: format-1-rollout
  ownerReferences:
  - apiVersion: lab.test/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: one
    uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
  uid: 0d00302f-28b0-42d7-883c-792a2ff0e8e9
children:
- apiGroup: ''
  kind: Pod
  names:
  - p0
parentPatch:
  spec:
    want:
    - apiVersion: v1
      kind: Pod
      metadata:
        name: p0
      spec:
        containers:
        - image: app:2
          name: app
    - apiVersion: v1
      kind: Pod
      metadata:
        name: p1
      spec:
        containers:
        - image: app:2
          name: app
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: ControllerRevision
metadata:
  creationTimestamp: '2026-12-26T09:23:57Z'
  generation: 2
  labels:
    controller-uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
    metacontroller.k8s.io/apiGroup: lab.test
    metacontroller.k8s.io/resource: things
  name: things.lab.test-abc72ae77986b2b83d55ef907626b6285260a3cb
  namespace: format-1-rollout
  ownerReferences:
  - apiVersion: lab.test/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: one
    uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
  uid: 2f2bb61a-4569-4058-ad79-3dde4564ec9a
children:
- apiGroup: ''
  kind: Pod
  names:
  - p1
parentPatch:
  spec:
    want:
    - apiVersion: v1
      kind: Pod
      metadata:
        name: p0
      spec:
        containers:
        - image: app:1
          name: app
    - apiVersion: v1
      kind: Pod
      metadata:
        name: p1
      spec:
        containers:
        - image: app:1
          name: app
---
apiVersion: v1
kind: Pod
metadata:
  name: p0
  namespace: format-1-rollout
  uid: 1964adb1-2972-40fb-a18b-c8ec8c2c5f73
  generation: 1
  creationTimestamp: '2026-12-26T09:23:58Z'
  labels:
    controller-uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"controller-uid":"781b0f4d-0906-4a90-8a57-bf28567d9269"},"name":"p0","namespace":"format-1-rollout"},"spec":{"containers":[{"image":"app:2","name":"app"}]}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
    controller: true
    blockOwnerDeletion: true
spec:
  containers:
  - name: app
    image: app:2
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
---
apiVersion: v1
kind: Pod
metadata:
  name: p1
  namespace: format-1-rollout
  uid: 05752f4f-9b2b-4c0a-b0b1-ce943c95ca81
  generation: 1
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    controller-uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"controller-uid":"781b0f4d-0906-4a90-8a57-bf28567d9269"},"name":"p1","namespace":"format-1-rollout"},"spec":{"containers":[{"image":"app:1","name":"app"}]}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 781b0f4d-0906-4a90-8a57-bf28567d9269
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
