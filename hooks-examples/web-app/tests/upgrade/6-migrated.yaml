# Now the app is updated, and the old Jobs go.
apiVersion: batch/v1
kind: Job
metadata:
  name: shop-migrate-6ce301b6
status:
  conditions:
    - {type: Complete, status: "True"}
