apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 2
  selector: {matchLabels: {app: waypost-worker}}
  template:
    metadata: {labels: {app: waypost-worker}}
    spec:
      containers:
        - name: waypost
          image: waypost
          args: [worker]
          env:
            - {name: WAYPOST_JOB_MEMORY, value: 7GiB} # A job then fails before its pod is killed.
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 8Gi}
