# RecreateKeepPods, stopped after the old StatefulSet was deleted.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-pods-noted
  uid: 01f14f9d-9afe-4c25-a890-18243f6f5e87
  creationTimestamp: '2026-12-26T09:23:59Z'
  labels:
    kubernetes.io/metadata.name: format-1-pods-noted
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
  name: format-1-pods-noted
  uid: fde9577d-f7d9-4fd5-a743-0f98c96b2102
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
        sample: pods-noted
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
  - error: 'cannot create StatefulSet format-1-pods-noted/db: the API server answered 503: refused by the relay'
    name: one
    namespace: format-1-pods-noted
  lastError: 'cannot create StatefulSet format-1-pods-noted/db: the API server answered 503: refused by the relay'
  observedGeneration: 1
  parents: 1
---
apiVersion: lab.test/v1
kind: Thing
metadata:
  creationTimestamp: '2026-12-26T09:23:59Z'
  generation: 2
  labels:
    sample: pods-noted
  name: one
  namespace: format-1-pods-noted
  uid: 3a83a526-668a-48c5-8de7-814a9c2bd17c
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
  seen: 0
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  generateName: db-
  namespace: format-1-pods-noted
  uid: b862ba70-7393-4a07-bd31-c5df657593b0
  generation: 1
  creationTimestamp: '2026-12-26T09:23:59Z'
  labels:
    app: db
    apps.kubernetes.io/pod-index: '0'
    controller-revision-hash: db-c6b6fcfb6
    name: db
    statefulset.kubernetes.io/pod-name: db-0
  annotations:
    metacontroller.k8s.io/keeping-pods: '{"parent":"3a83a526-668a-48c5-8de7-814a9c2bd17c","set":"db","labelsOnly":true,"template":"0954cbbbba35f96a","replicas":1}'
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
