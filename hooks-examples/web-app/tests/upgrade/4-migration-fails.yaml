# The app stays as it is.
apiVersion: batch/v1
kind: Job
metadata:
  name: shop-migrate-a89593c6
status:
  conditions:
    - {type: Failed, status: "True"}
