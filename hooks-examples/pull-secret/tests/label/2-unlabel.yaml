# The copy goes, and the patch is taken off the ServiceAccount.
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
