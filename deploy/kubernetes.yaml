# Build and push the image, and name it below. Then:
#   kubectl create secret generic quorill --from-literal=password=$(openssl rand -hex 16) --from-literal=secret=$(openssl rand -hex 32)
#   kubectl apply -f deploy/kubernetes.yaml
# To restore or recover: scale to 0, run the subcommand in a pod that mounts data-quorill-0, delete
# the other claims, scale back, and `quorill member add` the other pods.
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
  # A new cluster forms only once all of its nodes are up.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: quorill}
  template:
    metadata:
      labels: {app: quorill}
    spec:
      # The links would be variables that start with QUORILL_, as the flags' do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532}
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
            - --http=:6381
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
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: quorill}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
