# The source and the namespace team-a come from example.yaml.
apiVersion: example.com/v1
kind: ConfigCopy
metadata:
  name: settings
spec:
  source: {namespace: default, name: settings}
  namespaceLabels: {example.com/settings: wanted}
