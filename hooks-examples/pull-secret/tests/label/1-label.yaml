# The source Secret comes from example.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: {example.com/pull-secret: "true"}
