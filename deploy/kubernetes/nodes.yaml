apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: skein
spec:
  serviceName: skein-nodes
  replicas: 3
  # No node is ready until the others have started. Updates still replace one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: skein}
  template:
    metadata:
      labels: {app: skein}
    spec:
      # Longer than shutdown_grace, so that actions in flight can finish.
      terminationGracePeriodSeconds: 90
      automountServiceAccountToken: false
      # A Service named skein would otherwise set SKEIN_ variables.
      enableServiceLinks: false
      # The pause container then collects processes that tools leave behind.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: skein}
      containers:
        - name: node
          image: skein
          ports:
            - {name: nats, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: https, containerPort: 8722}
          # There is no liveness probe: /healthz also fails without a quorum, and a restart would not help.
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 4
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/skein}
            - {name: config, mountPath: /etc/skein, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/skein, readOnly: true}
            - {name: tls, mountPath: /run/secrets/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: skein}}
        - {name: secrets, secret: {secretName: skein}}
        - {name: tls, secret: {secretName: skein-tls}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: skein
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: skein}
