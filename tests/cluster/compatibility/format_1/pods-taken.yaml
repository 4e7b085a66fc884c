# RecreateKeepPods, stopped after the new StatefulSet was created.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-pods-taken
  uid: fc69ea66-0b8e-498a-90e4-21ddd4b98b97
  creationTimestamp: '2026-12-26T09:23:59Z'
  labels:
    kubernetes.io/metadata.name: format-1-pods-taken
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: '2026-12-26T09:23:59Z'
  generation: 1
  name: format-1-pods-taken
  uid: 990b51b2-3004-4326-ae77-53aa3b91d018
spec:
  childResources:
  - apiVersion: apps/v1
    resource: statefulsets
    updateStrategy:
      method: InPlace
      onImmutableChange: RecreateKeepPods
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
        sample: pods-taken
    resource: things
status:
  conditions:
  - lastTransitionTime: '2026-12-26T09:24:00Z'
    message: the controller is running
    observedGeneration: 1
    reason: Running
    status: 'True'
    type: Ready
  failing: 1
  failingParents:
  - error: 'cannot update Pod format-1-pods-taken/db-0: the API server answered 503: refused by the relay'
    name: one
    namespace: format-1-pods-taken
  lastError: 'cannot update Pod format-1-pods-taken/db-0: the API server answered 503: refused by the relay'
  observedGeneration: 1
  parents: 1
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2026-12-26T09:23:59Z'
  generation: 2
  labels:
    sample: pods-taken
  name: one
  namespace: format-1-pods-taken
  uid: e9569a5a-b181-4829-b8f9-8653efb57b48
spec:
  want:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: db
    spec:
      replicas: 1
      selector:
        matchLabels:
          name: db
      template:
        metadata:
          labels:
            name: db
        spec:
          containers:
          - image: app:1
            name: app
status:
  observedGeneration: 2
  seen: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: format-1-pods-taken
  uid: 56f12ecf-93ad-48fc-b584-3f7f5beba380
  generation: 1
  creationTimestamp: '2026-12-26T09:24:00Z'
  labels:
    controller-uid: e9569a5a-b181-4829-b8f9-8653efb57b48
  annotations:
    metacontroller.k8s.io/keeping-pods: '{"template":"0954cbbbba35f96a","updateStrategy":null}'
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"apps/v1","kind":"StatefulSet","metadata":{"labels":{"controller-uid":"e9569a5a-b181-4829-b8f9-8653efb57b48"},"name":"db","namespace":"format-1-pods-taken"},"spec":{"replicas":1,"selector":{"matchLabels":{"name":"db"}},"template":{"metadata":{"labels":{"name":"db"}},"spec":{"containers":[{"image":"app:1","name":"app"}]}}}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: e9569a5a-b181-4829-b8f9-8653efb57b48
    controller: true
    blockOwnerDeletion: true
spec:
  replicas: 1
  selector:
    matchLabels:
      name: db
  template:
    metadata:
      labels:
        name: db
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
  serviceName: ''
  podManagementPolicy: OrderedReady
  updateStrategy:
    type: OnDelete
  revisionHistoryLimit: 10
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
status:
  observedGeneration: 1
  replicas: 1
  readyReplicas: 1
  currentRevision: db-64d86b6cd8
  updateRevision: db-64d86b6cd8
  collisionCount: 0
  availableReplicas: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  generateName: db-
  namespace: format-1-pods-taken
  uid: d5dff0ce-5822-4976-ab1a-087ae662eec4
  generation: 1
  creationTimestamp: '2026-12-26T09:24:00Z'
  labels:
    app: db
    apps.kubernetes.io/pod-index: '0'
    controller-revision-hash: db-c6b6fcfb6
    name: db
    statefulset.kubernetes.io/pod-name: db-0
  annotations:
    metacontroller.k8s.io/keeping-pods: '{"parent":"e9569a5a-b181-4829-b8f9-8653efb57b48","set":"db","labelsOnly":true,"template":"0954cbbbba35f96a","replicas":1}'
  ownerReferences:
  - apiVersion: apps/v1
    kind: StatefulSet
    name: db
    uid: 56f12ecf-93ad-48fc-b584-3f7f5beba380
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
  hostname: db-0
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
  phase: Running
  conditions:
  - type: Ready
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: null
  qosClass: BestEffort
