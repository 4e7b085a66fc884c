# A CompositeController with dynamic-apply, a finalize hook and finalizerPolicy: Release.
# Its children: a plain one, a retained Secret, one in another namespace, and one that the server respells.
# The last-applied annotation of `large` has room only for its shape, and that of `crowded` only for that, compressed.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-composite
  uid: 1f5d4f4c-9b37-4832-b214-10cdfc1a449b
  creationTimestamp: '2026-12-26T09:23:52Z'
  labels:
    kubernetes.io/metadata.name: format-1-composite
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-composite-far
  uid: a28f482a-818f-4b0b-894e-4532486855ef
  creationTimestamp: '2026-12-26T09:23:52Z'
  labels:
    kubernetes.io/metadata.name: format-1-composite-far
    open: format-1-composite
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: '2026-12-26T09:23:54Z'
  finalizers:
  - metacontroller.io/release-parents
  generation: 1
  name: format-1-composite
  uid: 760d6af4-3910-422f-8e98-f7f6c3c2b4d6
spec:
  applyStrategy: dynamic-apply
  childResources:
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
          open: format-1-composite
    resource: configmaps
    updateStrategy:
      method: InPlace
  finalizerPolicy: Release
  generateSelector: true
  hooks:
    finalize:
      version: v1
      webhook:
        url: $FINALIZE_URL
    sync:
      version: v1
      webhook:
        url: $SYNC_URL
  parentResource:
    apiVersion: lab.test/v1
    labelSelector:
      matchLabels:
        sample: composite
    resource: things
status:
  conditions:
  - lastTransitionTime: '2026-12-26T09:23:55Z'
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
  creationTimestamp: '2026-12-26T09:23:54Z'
  finalizers:
  - metacontroller.io/compositecontroller-format-1-composite
  - metacontroller.io/outside-format-1-composite
  generation: 1
  labels:
    sample: composite
  name: one
  namespace: format-1-composite
  uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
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
      namespace: format-1-composite-far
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
  - apiVersion: v1
    data:
      a: $FILLER
      b: $FILLER
      extra: dropped later
    kind: ConfigMap
    metadata:
      name: large
  - apiVersion: v1
    data:
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-0: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-1: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-10: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-11: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-12: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-13: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-2: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-3: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-4: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-5: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-6: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-7: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-8: v
      a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-9: v
      extra: dropped later
    kind: ConfigMap
    metadata:
      annotations:
        filler: $FILLER
      name: crowded
status:
  observedGeneration: 1
  seen: 6
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: ControllerRevision
metadata:
  annotations:
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-composite/one
  creationTimestamp: '2026-12-26T09:23:55Z'
  generation: 1
  labels:
    metacontroller.k8s.io/parent-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
  name: outside-fe175be9b586da92e44ac2eaba55c80a
  namespace: format-1-composite
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
  uid: dfc3fbf2-3414-4e69-bec3-61a9066c4326
parentPatch: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: kept
  namespace: format-1-composite
  uid: 798f349f-d6bd-4855-a0f6-8ae14911129f
  creationTimestamp: '2026-12-26T09:23:56Z'
  labels:
    controller-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
    metacontroller.k8s.io/parent-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"extra":null,"password":null},"kind":"Secret","metacontroller.k8s.io/shape":true,"metadata":{"labels":{"controller-uid":null},"name":"kept","namespace":"format-1-composite"}}'
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-composite/one
data:
  extra: ZHJvcHBlZCBsYXRlcg==
  password: cA==
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: crowded
  namespace: format-1-composite
  uid: e657aa9a-1879-42b0-a278-2ae7c8a3c01b
  creationTimestamp: '2026-12-26T09:23:56Z'
  labels:
    controller-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
  annotations:
    filler: $FILLER
    metacontroller.k8s.io/last-applied-configuration: '{"metacontroller.k8s.io/shape":"eJyt1DtuwzAMBuC7cDaBuG368No5a3fWohOisihITNIi8N0rN6hPwJEPffon3oCyfHCpogkGuPTQQSAjGG5AWNlM0hGvYickvHD5waitkWhmNMVJYkQ7MUaqhpRzFA5IKamRNRJ3MKRzjJ0L1rtivtF8sz24ao+emms012RPntjeE3v2xF48sVdP7O0f428rdC+WDr4khXZb3jVNcjxQbidmZqPtzGxAXcv1Fy7b40ifHP8GoyYrug7xLGFbWNM1fSx6DRzg3qiZxrU7aZnJsMdR56xVjGFZfgHdSspt"}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
    controller: true
    blockOwnerDeletion: true
data:
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-0: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-1: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-10: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-11: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-12: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-13: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-2: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-3: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-4: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-5: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-6: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-7: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-8: v
  a-setting-with-a-very-long-name-to-fill-the-last-applied-annotation-9: v
  extra: dropped later
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: large
  namespace: format-1-composite
  uid: e04d92a2-9d9a-488e-95af-677ddbd006b8
  creationTimestamp: '2026-12-26T09:23:56Z'
  labels:
    controller-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"a":null,"b":null,"extra":null},"kind":"ConfigMap","metacontroller.k8s.io/shape":true,"metadata":{"labels":{"controller-uid":null},"name":"large","namespace":"format-1-composite"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
    controller: true
    blockOwnerDeletion: true
data:
  a: $FILLER
  b: $FILLER
  extra: dropped later
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain
  namespace: format-1-composite
  uid: 8d858473-6909-46a6-921a-ed0d904a752b
  creationTimestamp: '2026-12-26T09:23:55Z'
  labels:
    controller-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"extra":"dropped later","v":"1"},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"f2ec4ce8-745d-4aa7-bace-8b79332b0c6b"},"name":"plain","namespace":"format-1-composite"}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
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
  namespace: format-1-composite-far
  uid: d45755f8-1192-4515-8c48-bdaf2138b583
  creationTimestamp: '2026-12-26T09:23:55Z'
  labels:
    controller-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
    metacontroller.k8s.io/parent-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
  annotations:
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"v1","data":{"extra":"dropped later","v":"1"},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":"f2ec4ce8-745d-4aa7-bace-8b79332b0c6b"},"name":"far","namespace":"format-1-composite-far"}}'
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-composite/one
data:
  extra: dropped later
  v: '1'
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: respelled
  namespace: format-1-composite
  uid: 34f2b358-31bc-4bf9-be61-29ef5de4af5b
  generation: 1
  creationTimestamp: '2026-12-26T09:23:56Z'
  labels:
    controller-uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
  annotations:
    deployment.kubernetes.io/revision: '1'
    metacontroller.k8s.io/last-applied-configuration: '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"labels":{"controller-uid":"f2ec4ce8-745d-4aa7-bace-8b79332b0c6b"},"name":"respelled","namespace":"format-1-composite"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"d"}},"template":{"metadata":{"labels":{"app":"d"}},"spec":{"containers":[{"image":"app:1","name":"app","resources":{"requests":{"cpu":"1000m"}}}]}}}}'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: f2ec4ce8-745d-4aa7-bace-8b79332b0c6b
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
    lastUpdateTime: '2026-12-26T09:23:56Z'
    lastTransitionTime: '2026-12-26T09:23:56Z'
    reason: MinimumReplicasAvailable
    message: Deployment has minimum availability.
  - type: Progressing
    status: 'True'
    lastUpdateTime: '2026-12-26T09:23:56Z'
    lastTransitionTime: '2026-12-26T09:23:56Z'
    reason: NewReplicaSetAvailable
    message: ReplicaSet "respelled-76d444b9d7" has successfully progressed.
