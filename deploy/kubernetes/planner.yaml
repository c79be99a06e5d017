apiVersion: apps/v1
kind: Deployment
metadata: {name: planner}
spec:
  replicas: 2
  selector: {matchLabels: {app: waypost-planner}}
  template:
    metadata: {labels: {app: waypost-planner}}
    spec:
      containers:
        - name: waypost
          image: waypost
          args: [serve, planner]
          ports:
            - {name: grpc, containerPort: 50053}
            - {name: metrics, containerPort: 9103}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata: {name: planner}
spec:
  clusterIP: None # Clients then spread their calls over the replicas.
  selector: {app: waypost-planner}
  ports:
    - {name: grpc, port: 50053}
    - {name: metrics, port: 9103}
