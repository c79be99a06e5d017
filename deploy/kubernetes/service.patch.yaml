# What the three services have. Kubernetes cannot probe gRPC over TLS, so probes use HTTPS.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: waypost
          env:
            - {name: WAYPOST_HOST, value: 0.0.0.0}
            - {name: WAYPOST_TLS_CERT, value: /tls/tls.crt}
            - {name: WAYPOST_TLS_KEY, value: /tls/tls.key}
            - name: WAYPOST_QUERY_TOKENS
              valueFrom: {secretKeyRef: {name: waypost-tokens, key: WAYPOST_QUERY_TOKENS}}
            - name: WAYPOST_ADMIN_TOKENS
              valueFrom: {secretKeyRef: {name: waypost-tokens, key: WAYPOST_ADMIN_TOKENS}}
          startupProbe:
            httpGet: {scheme: HTTPS, port: metrics, path: /healthz}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {scheme: HTTPS, port: metrics, path: /healthz}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {scheme: HTTPS, port: metrics, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop: {exec: {command: [sleep, "5"]}} # Until clients have the new addresses.
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: waypost-tls}}
