# Written by hand: --update records what is there, and here it matters what is not.
apiVersion: v1
kind: Service
metadata:
  name: cache-0
  annotations: {metacontroller.k8s.io/delete: "true"}
