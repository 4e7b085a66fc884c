# A known password, so that the next step can tell that it was kept.
apiVersion: v1
kind: Secret
metadata:
  name: orders-db
stringData:
  password: kept-across-a-restore
