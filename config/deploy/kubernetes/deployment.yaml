apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolbooth
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: toolbooth
  template:
    metadata:
      labels:
        app.kubernetes.io/name: toolbooth
    spec:
      # preStop, drain_seconds, and time to flush the log.
      terminationGracePeriodSeconds: 140
      automountServiceAccountToken: false
      # The Service would otherwise set TOOLBOOTH_PORT=tcp://…, which toolbooth reads as --port.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: toolbooth
      containers:
        - name: toolbooth
          image: toolbooth
          args: [serve, --config, /etc/toolbooth/toolbooth.toml]
          envFrom:
            - secretRef:
                name: toolbooth
          ports:
            - name: http
              containerPort: 8787
          readinessProbe:
            httpGet:
              path: /_toolbooth/health
              port: http
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /_toolbooth/health
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              # An idle toolbooth exits at once, before the Service has stopped sending to it.
              exec:
                command: [sleep, "5"]
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole folder: a subPath mount never sees an edit.
            - name: config
              mountPath: /etc/toolbooth
              readOnly: true
            # For the socket between workers.
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: config
          configMap:
            name: toolbooth
        - name: tmp
          emptyDir: {}
