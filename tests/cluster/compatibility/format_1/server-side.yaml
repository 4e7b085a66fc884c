# A CompositeController with server-side-apply, a finalize hook and finalizerPolicy: Release.
# Its children: a plain one, a retained Secret, one in another namespace, and one that the server respells.
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-server-side
  uid: ae4a4d27-4b88-4ac3-b5d6-9701d9365e63
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    kubernetes.io/metadata.name: format-1-server-side
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: format-1-server-side-far
  uid: e8972541-8309-4a17-b86f-d6bc98822e4b
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    kubernetes.io/metadata.name: format-1-server-side-far
    open: format-1-server-side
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
  finalizers:
  - metacontroller.io/release-parents
  generation: 1
  name: format-1-server-side
  uid: fb7dced6-d39b-45e4-9edd-8862925da91b
spec:
  applyStrategy: server-side-apply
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
          open: format-1-server-side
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
        sample: server-side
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
  - metacontroller.io/compositecontroller-format-1-server-side
  - metacontroller.io/outside-format-1-server-side
  generation: 1
  labels:
    sample: server-side
  name: one
  namespace: format-1-server-side
  uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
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
      namespace: format-1-server-side-far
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
  observedGeneration: 1
  seen: 4
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: ControllerRevision
metadata:
  annotations:
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-server-side/one
  creationTimestamp: '2026-12-26T09:23:57Z'
  generation: 1
  labels:
    metacontroller.k8s.io/parent-uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
  name: outside-eba349f1d05e632aa478c017078cbf6a
  namespace: format-1-server-side
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
  uid: 55db1795-acea-4295-9628-94c48ae454cf
parentPatch: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: kept
  namespace: format-1-server-side
  uid: 9a193fae-52d6-45c7-8531-d37e34861e3a
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    controller-uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
    metacontroller.k8s.io/parent-uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
  annotations:
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-server-side/one
  managedFields:
  - manager: metacontroller
    operation: Apply
    apiVersion: v1
    time: '2026-12-26T09:23:57Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:extra: {}
        f:password: {}
      f:metadata:
        f:annotations:
          f:metacontroller.k8s.io/parent: {}
        f:labels:
          f:controller-uid: {}
          f:metacontroller.k8s.io/parent-uid: {}
data:
  extra: ZHJvcHBlZCBsYXRlcg==
  password: cA==
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain
  namespace: format-1-server-side
  uid: ea0987a6-020f-4515-8216-4a8f377317bc
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    controller-uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
    controller: true
    blockOwnerDeletion: true
  managedFields:
  - manager: metacontroller
    operation: Apply
    apiVersion: v1
    time: '2026-12-26T09:23:57Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:extra: {}
        f:v: {}
      f:metadata:
        f:labels:
          f:controller-uid: {}
        f:ownerReferences:
          k:{"uid":"901cbc85-1a9d-410c-9d81-95f9605149e4"}: {}
data:
  extra: dropped later
  v: '1'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: far
  namespace: format-1-server-side-far
  uid: 40a59783-ada5-4c0f-8336-6fe23dd2138a
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    controller-uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
    metacontroller.k8s.io/parent-uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
  annotations:
    metacontroller.k8s.io/parent: Thing.lab.test/format-1-server-side/one
  managedFields:
  - manager: metacontroller
    operation: Apply
    apiVersion: v1
    time: '2026-12-26T09:23:57Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:extra: {}
        f:v: {}
      f:metadata:
        f:annotations:
          f:metacontroller.k8s.io/parent: {}
        f:labels:
          f:controller-uid: {}
          f:metacontroller.k8s.io/parent-uid: {}
data:
  extra: dropped later
  v: '1'
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: respelled
  namespace: format-1-server-side
  uid: 6d892510-dffe-4f10-b11a-51122f394272
  generation: 1
  creationTimestamp: '2026-12-26T09:23:57Z'
  labels:
    controller-uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
  annotations:
    deployment.kubernetes.io/revision: '1'
  ownerReferences:
  - apiVersion: lab.test/v1
    kind: Thing
    name: one
    uid: 901cbc85-1a9d-410c-9d81-95f9605149e4
    controller: true
    blockOwnerDeletion: true
  managedFields:
  - manager: metacontroller
    operation: Apply
    apiVersion: apps/v1
    time: '2026-12-26T09:23:57Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:controller-uid: {}
        f:ownerReferences:
          k:{"uid":"901cbc85-1a9d-410c-9d81-95f9605149e4"}: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
          f:spec:
            f:containers:
              k:{"name":"app"}:
                .: {}
                f:image: {}
                f:name: {}
                f:resources:
                  f:requests:
                    f:cpu: {}
  - manager: kube-controller-manager
    operation: Update
    apiVersion: apps/v1
    time: '2026-12-26T09:23:57Z'
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:deployment.kubernetes.io/revision: {}
      f:status:
        f:conditions:
          .: {}
          k:{"type":"Available"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:lastUpdateTime: {}
            f:message: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
    subresource: status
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
