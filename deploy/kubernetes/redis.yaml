apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  serviceName: redis
  selector: {matchLabels: {app: waypost-redis}}
  template:
    metadata: {labels: {app: waypost-redis}}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.2-alpine
          args:
            - redis-server
            - --requirepass
            - $(REDISCLI_AUTH)
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --maxmemory
            - 4gb
            - --maxmemory-policy
            - noeviction
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: waypost-tokens, key: REDIS_PASSWORD}}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 4Gi}
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec:
  selector: {app: waypost-redis}
  ports:
    - {name: redis, port: 6379}
