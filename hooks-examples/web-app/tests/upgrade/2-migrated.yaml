apiVersion: batch/v1
kind: Job
metadata:
  name: shop-migrate-031ac5ea
status:
  conditions:
    - {type: Complete, status: "True"}
