# One pod for each shard, each with its own volume for state. It needs Kubernetes 1.28 or later, for the pod's index.
#
#   kubectl create configmap etlctl --from-file=etlctl.yaml
#   kubectl create secret generic etlctl --from-env-file=etlctl.env
#   kubectl apply -f statefulset.yaml
apiVersion: v1
kind: Service
metadata:
  name: etlctl
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: etlctl
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etlctl
spec:
  serviceName: etlctl
  replicas: 3 # keep equal to the number after the slash in ETLCTL_SHARD
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: etlctl
  template:
    metadata:
      labels:
        app.kubernetes.io/name: etlctl
    spec:
      automountServiceAccountToken: false
      # The links of a Service named etlctl would be ETLCTL_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each start would open the state to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: etlctl
          image: etlctl:1.2.3 # built from Dockerfile, and pushed where the cluster can pull it
          args: [sync, --every, 10s, --quiet, --log-format, json]
          # Variables and not flags, so that a command under `kubectl exec` has the same settings.
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: ETLCTL_SHARD
              value: $(POD_INDEX)/3
            - name: ETLCTL_CONFIG
              value: /etc/etlctl/etlctl.yaml
            - name: ETLCTL_STATE
              value: /var/lib/etlctl/state
          envFrom:
            - secretRef:
                name: etlctl
          # No probe: a restart does not cure lag, and an unready pod would hold up the rollout that does.
          resources:
            requests:
              cpu: 250m
              memory: 512Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/etlctl}
            - {name: settings, mountPath: /etc/etlctl, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap:
            name: etlctl
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi # `etlctl probe --target` estimates the state and the queue
