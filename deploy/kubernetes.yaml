# kubectl create secret generic postbox --from-file=database-url
# For API keys, add them to the secret and set YOUTUBE_API_KEY_FILE and GEMINI_API_KEY_FILE likewise.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postbox
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: postbox }
  template:
    metadata:
      labels: { app: postbox }
    spec:
      terminationGracePeriodSeconds: 45 # the preStop pause, worker.grace, and some to spare
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: postbox
          image: postbox:0.1.0 # build it from the Dockerfile, and push it to your registry
          env:
            - { name: DATABASE_URL_FILE, value: /run/secrets/postbox/database-url }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150 # time for a long migration
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] } # until the Service has stopped sending requests here
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/postbox, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: secrets
          secret: { secretName: postbox, defaultMode: 0440 }
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: postbox
spec:
  selector: { app: postbox }
  ports:
    - { name: http, port: 80, targetPort: http }
