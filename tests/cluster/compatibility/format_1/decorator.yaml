# A DecoratorController with dynamic-apply, a finalize hook and finalizerPolicy: Release.
# Its children: a plain one, a retained Secret, one in another namespace, and one that the server respells.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-decorator
  uid: 15366dd5-c5a4-433c-8958-1a4be1e626c6
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    kubernetes.io/metadata.name: format-1-decorator
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-decorator-far
  uid: 3188f852-855b-4254-934a-932886b3068e
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    kubernetes.io/metadata.name: format-1-decorator-far
    open: format-1-decorator
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  creationTimestamp: '2026-12-26T09:23:57Z'
  finalizers:
  - metacontroller.io/release-parents
  generation: 1
  name: format-1-decorator
  uid: ebc5dcd3-9541-43ff-9ede-704ea4214b89
spec:
  applyStrategy: dynamic-apply
  attachments:
  - apiVersion: v1
    deletionPolicy: Retain
    resource: secrets
    updateStrategy:
      method: InPlace
  - apiVersion: apps/v1
    resource: deployments
    updateStrategy:
      method: Recreate
  - apiVersion: v1
    outside:
      namespaceSelector:
        matchLabels:
          open: format-1-decorator
    resource: configmaps
    updateStrategy:
      method: InPlace
  finalizerPolicy: Release
  hooks:
    finalize:
      version: v1
      webhook:
        url: $FINALIZE_URL
    sync:
      version: v1
      webhook:
        url: $SYNC_URL
  resources:
  - apiVersion: lab.test/v1
    labelSelector:
      matchLabels:
        sample: decorator
    resource: things
status:
  conditions:
  - lastTransitionTime: '2026-12-26T09:23:57Z'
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
  finalizers:
  - metacontroller.io/decoratorcontroller-format-1-decorator
  - metacontroller.io/outside-format-1-decorator
  generation: 1
  labels:
    sample: decorator
  name: one
  namespace: format-1-decorator
  uid: 9578d23b-2b9d-4afa-b829-f43fd1a5f73f
spec:
  want:
  - apiVersion: v1
    kind: Secret
    metadata:
      name: kept
    stringData:
      extra: dropped later
      password: p
  - apiVersion: v1
    data:
      extra: dropped later
      v: '1'
    kind: ConfigMap
    metadata:
      name: plain
  - apiVersion: v1
    data:
      extra: dropped later
      v: '1'
    kind: ConfigMap
    metadata:
      name: far
      namespace: format-1-decorator-far
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: respelled
    spec:
      replicas: 0
      selector:
        matchLabels:
          app: d
      template:
        metadata:
          labels:
            app: d
        spec:
          containers:
          - image: app:1
            name: app
            resources:
              requests:
                cpu: 1000m
status:
  seen: 4
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: ControllerRevision
metadata:
  annotations:
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-decorator/one
  creationTimestamp: '2026-12-26T09:23:57Z'
  generation: 1
  labels:
    metacontroller.k8s.io/parent-uid: 9578d23b-2b9d-4afa-b829-f43fd1a5f73f
  name: outside-7c970ea61153b638b18f115a35deac23
  namespace: format-1-decorator
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 9578d23b-2b9d-4afa-b829-f43fd1a5f73f
  uid: f93f5eaa-51d7-4faf-aee3-fecf5b2cdaad
parentPatch: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: kept
  namespace: format-1-decorator
  uid: 3528e3ee-afd6-43db-86e5-fde1d032a7ec
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    metacontroller.k8s.io/parent-uid: 9578d23b-2b9d-4afa-b829-f43fd1a5f73f
  annotations:
    metacontroller.k8s.io/decorator-controller: format-1-decorator
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"extra":null,"password":null},"kind":"Secret","metacontroller.k8s.io/shape":true,"metadata":{"annotations":{"metacontroller.k8s.io/decorator-controller":null},"name":"kept","namespace":"format-1-decorator"}}'
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-decorator/one
data:
  extra: ZHJvcHBlZCBsYXRlcg==
  password: cA==
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain
  namespace: format-1-decorator
  uid: 079f88ce-9b39-4ee7-a671-7210fd0a955b
  creationTimestamp: '2026-12-26T09:23:57Z'
  annotations:
    metacontroller.k8s.io/decorator-controller: format-1-decorator
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"extra":"dropped later","v":"1"},"kind":"ConfigMap","metadata":{"annotations":{"metacontroller.k8s.io/decorator-controller":"format-1-decorator"},"name":"plain","namespace":"format-1-decorator"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 9578d23b-2b9d-4afa-b829-f43fd1a5f73f
    controller: true
    blockOwnerDeletion: true
data:
  extra: dropped later
  v: '1'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: far
  namespace: format-1-decorator-far
  uid: 5b59b6e4-d078-4721-ac08-ff12748e2e29
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    metacontroller.k8s.io/parent-uid: 9578d23b-2b9d-4afa-b829-f43fd1a5f73f
  annotations:
    metacontroller.k8s.io/decorator-controller: format-1-decorator
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"extra":"dropped later","v":"1"},"kind":"ConfigMap","metadata":{"annotations":{"metacontroller.k8s.io/decorator-controller":"format-1-decorator"},"name":"far","namespace":"format-1-decorator-far"}}'
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-decorator/one
data:
  extra: dropped later
  v: '1'
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: respelled
  namespace: format-1-decorator
  uid: 8789a497-be0a-4a6b-8427-1b43aed9ff6d
  generation: 1
  creationTimestamp: '2026-12-26T09:23:57Z'
  annotations:
    deployment.kubernetes.io/revision: '1'
    metacontroller.k8s.io/decorator-controller: format-1-decorator
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{"metacontroller.k8s.io/decorator-controller":"format-1-decorator"},"name":"respelled","namespace":"format-1-decorator"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"d"}},"template":{"metadata":{"labels":{"app":"d"}},"spec":{"containers":[{"image":"app:1","name":"app","resources":{"requests":{"cpu":"1000m"}}}]}}}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 9578d23b-2b9d-4afa-b829-f43fd1a5f73f
    controller: true
    blockOwnerDeletion: true
spec:
  replicas: 0
  selector:
    matchLabels:
      app: d
  template:
    metadata:
      labels:
        app: d
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests:
            cpu: '1'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        imagePullPolicy: IfNotPresent
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      securityContext: {}
      schedulerName: default-scheduler
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 25%
      maxSurge: 25%
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
status:
  observedGeneration: 1
  conditions:
  - type: Available
    status: 'True'
    lastUpdateTime: '2026-12-26T09:23:57Z'
    lastTransitionTime: '2026-12-26T09:23:57Z'
    reason: MinimumReplicasAvailable
    message: Deployment has minimum availability.
  - type: Progressing
    status: 'True'
    lastUpdateTime: '2026-12-26T09:23:57Z'
    lastTransitionTime: '2026-12-26T09:23:57Z'
    reason: NewReplicaSetAvailable
    message: ReplicaSet "respelled-76d444b9d7" has successfully progressed.
