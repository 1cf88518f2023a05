# Build and push the image, and name it below. Then:
#   kubectl create secret generic quorill --from-literal=password=$(openssl rand -hex 16) --from-literal=secret=$(openssl rand -hex 32)
#   kubectl apply -f deploy/kubernetes.yaml
# Applying a change restarts no pod. docs/kubernetes.md says how to roll one out, and how to
# recover or restore onto new claims while the old ones are kept.
# Changing replicas changes no membership: see `quorill member` in docs/operations.md.
apiVersion: v1
kind: Service
metadata:
  name: quorill-peers
spec:
  clusterIP: None
  # No node is ready until it has found the others.
  publishNotReadyAddresses: true
  selector: {app: quorill}
  ports:
    - {name: peers, port: 6380}
---
apiVersion: v1
kind: Service
metadata:
  name: quorill
spec:
  selector: {app: quorill}
  ports:
    - {name: clients, port: 6379}
    - {name: http, port: 6381}
    - {name: sentinel, port: 26379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quorill
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: quorill}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: quorill
spec:
  serviceName: quorill-peers
  replicas: 3
  # A new cluster forms only once all of its nodes are up, and no pod is ready without a majority.
  # OrderedReady would wait for the first pod for ever.
  podManagementPolicy: Parallel
  # With Parallel, a RollingUpdate can delete a ready pod while another is down, and it ignores the
  # disruption budget. Evict the pods instead, which the budget allows only while the others are ready.
  updateStrategy:
    type: OnDelete
    # Clears the default of an existing StatefulSet, which would refuse the change otherwise.
    rollingUpdate: null
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app: quorill}
  template:
    metadata:
      labels: {app: quorill}
    spec:
      # The links would be variables that start with QUORILL_, as the flags' do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: quorill}
      containers:
        - name: quorill
          image: quorill
          args:
            - serve
            - --id=$(POD)
            - --listen=:6379
            - --peer-listen=:6380
            - --sentinel-listen=:26379
            - --http=:6381
            # The console answers only to the names that it is told: those of the Service, and of the pod.
            - --http-hosts=quorill,quorill.$(NAMESPACE),quorill.$(NAMESPACE).svc,quorill.$(NAMESPACE).svc.cluster.local
            - --http-hosts=$(POD).quorill-peers,$(POD).quorill-peers.$(NAMESPACE),$(POD).quorill-peers.$(NAMESPACE).svc.cluster.local
            - --advertise=$(POD).quorill-peers.$(NAMESPACE).svc:6379
            - --peers=quorill-0=quorill-0.quorill-peers:6380,quorill-1=quorill-1.quorill-peers:6380,quorill-2=quorill-2.quorill-peers:6380
            - --password-file=/secrets/password
            - --secret-file=/secrets/secret
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: clients, containerPort: 6379}
            - {name: peers, containerPort: 6380}
            - {name: http, containerPort: 6381}
            - {name: sentinel, containerPort: 26379}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 3}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 2}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The pods' claims start with this name. A recovery changes it, to leave the old claims alone.
            - {name: &claims data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: quorill}
  volumeClaimTemplates:
    - metadata:
        name: *claims
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
