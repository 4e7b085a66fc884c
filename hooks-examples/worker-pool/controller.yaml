apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: worker-pool
spec:
  generateSelector: true
  parentResource:
    apiVersion: example.com/v1
    resource: workerpools
    # Only a new image is rolled out. A new replica count applies at once.
    revisionHistory:
      fieldPaths: [spec.image]
  childResources:
    - apiVersion: v1
      resource: pods
      updateStrategy:
        method: RollingRecreate
        statusChecks:
          conditions:
            - {type: Ready, status: "True"}
  hooks:
    sync:
      webhook:
        url: http://hook.worker-pool.svc/sync
