# Prints where the log on one claim ends. See docs/kubernetes.md.
# Nobody agrees to the recovery, so the data stays as it is, and the pod ends with an error.
apiVersion: v1
kind: Pod
metadata:
  name: inspect-OLD_CLAIM
spec:
  restartPolicy: Never
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: quorill
      image: QUORILL_IMAGE
      args: [recover, --dir=/old]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: old, mountPath: /old}
  volumes:
    - name: old
      persistentVolumeClaim: {claimName: OLD_CLAIM}
