# The names by which the nodes find each other, before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: skein-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: skein}
  ports:
    - {name: cluster, port: 6222}
---
# The address for clients.
apiVersion: v1
kind: Service
metadata:
  name: skein
spec:
  selector: {app: skein}
  ports:
    - {name: nats, port: 4222}
    - {name: https, port: 8722}
