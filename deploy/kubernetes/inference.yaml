apiVersion: apps/v1
kind: Deployment
metadata: {name: inference}
spec:
  replicas: 2
  selector: {matchLabels: {app: waypost-inference}}
  template:
    metadata: {labels: {app: waypost-inference}}
    spec:
      containers:
        - name: waypost
          image: waypost
          args: [serve, inference]
          ports:
            - {name: grpc, containerPort: 50052}
            - {name: metrics, containerPort: 9102}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata: {name: inference}
spec:
  clusterIP: None # Clients then spread their calls over the replicas.
  selector: {app: waypost-inference}
  ports:
    - {name: grpc, port: 50052}
    - {name: metrics, port: 9102}
