apiVersion: v1
kind: Namespace
metadata:
  name: team-b
  labels: {example.com/settings: wanted}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  region: south
