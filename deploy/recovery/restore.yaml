# Reads a backup from `kubectl exec`, and restores it onto a new claim. See docs/kubernetes.md.
apiVersion: v1
kind: Pod
metadata:
  name: quorill-restore
spec:
  restartPolicy: Never
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    # Quorill's image has no shell, and a restore needs a file that it can read twice.
    - name: upload
      image: busybox:1.37
      command: [sh, -ec, "until [ -e /backup/uploaded ]; do sleep 1; done"]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: backup, mountPath: /backup}
  containers:
    - name: quorill
      image: QUORILL_IMAGE
      args: [restore, --from=/backup/quorill.backup, --dir=/data]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: backup, mountPath: /backup, readOnly: true}
        - {name: new, mountPath: /data}
  volumes:
    - name: backup
      emptyDir: {}
    - name: new
      persistentVolumeClaim: {claimName: NEW_CLAIM}
