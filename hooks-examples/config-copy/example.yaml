apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: default
data:
  region: north
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: {example.com/settings: wanted}
---
apiVersion: example.com/v1
kind: ConfigCopy
metadata:
  name: settings
spec:
  source: {namespace: default, name: settings}
  namespaceLabels: {example.com/settings: wanted}
