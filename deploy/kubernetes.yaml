# It needs an outside Postgres, an image built from the Containerfile, and the Secret that docs/deploying.md shows.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: waypost
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: waypost}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: waypost}
    spec:
      automountServiceAccountToken: false
      # The Service would otherwise set variables that begin with WAYPOST_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: waypost}
      containers:
        - name: waypost
          image: waypost:0.1.0
          ports:
            - {name: http, containerPort: 8700}
          env:
            - {name: DATABASE_URL_FILE, value: /run/secrets/database-url}
            - {name: WAYPOST_SECRET_KEY_FILE, value: /run/secrets/secret-key}
            - {name: WAYPOST_ADMIN_PASSWORD_FILE, value: /run/secrets/admin-password}
            - {name: WAYPOST_LOG_FORMAT, value: json}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Time to be taken out of the Service, before the port closes.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Mount a source's folder from one volume, at the same path in every replica.
          volumeMounts:
            - {name: secrets, mountPath: /run/secrets, readOnly: true}
            - {name: data, mountPath: /var/lib/waypost}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: secrets, secret: {secretName: waypost}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: waypost
spec:
  selector: {app.kubernetes.io/name: waypost}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# A DNS record for each replica, so that Prometheus can scrape them all.
apiVersion: v1
kind: Service
metadata:
  name: waypost-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: waypost}
  ports:
    - {name: http, port: 8700}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: waypost
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: waypost}
