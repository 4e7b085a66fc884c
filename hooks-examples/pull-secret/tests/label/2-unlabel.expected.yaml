# Written by hand: --update records what is there, and here it matters what is not.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: team-a
imagePullSecrets: null
