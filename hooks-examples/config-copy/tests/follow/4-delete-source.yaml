# The copy stays.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {metacontroller.k8s.io/delete: "true"}
