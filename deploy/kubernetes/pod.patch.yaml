# What every Waypost pod has.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They could set WAYPOST_*_PORT to a URL.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: waypost
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: waypost-tokens, key: REDIS_PASSWORD}}
            - {name: WAYPOST_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
