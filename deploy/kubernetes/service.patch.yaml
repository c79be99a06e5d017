# What the three services have. Kubernetes cannot probe gRPC over TLS, so probes use HTTPS.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  template:
    spec:
      terminationGracePeriodSeconds: 80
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
            # Serve on until clients have left: cluster DNS may give this address for 30 s more,
            # and a connection made then lasts WAYPOST_CONNECTION_SECONDS, plus up to a tenth.
            preStop: {exec: {command: [sleep, "65"]}}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: waypost-tls}}
