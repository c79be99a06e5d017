apiVersion: apps/v1
kind: Deployment
metadata: {name: training}
spec:
  replicas: 1
  selector: {matchLabels: {app: waypost-training}}
  template:
    metadata: {labels: {app: waypost-training}}
    spec:
      containers:
        - name: waypost
          image: waypost
          args: [serve, training]
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9101}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 8Gi}
---
apiVersion: v1
kind: Service
metadata: {name: training}
spec:
  clusterIP: None # Clients then spread their calls over the replicas.
  selector: {app: waypost-training}
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9101}
