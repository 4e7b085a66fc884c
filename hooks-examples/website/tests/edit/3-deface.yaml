# Someone edits a child. It is repaired.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
data:
  index.html: Defaced
