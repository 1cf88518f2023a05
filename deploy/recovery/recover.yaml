# Copies a survivor's claim to a new one, and recovers the copy. See docs/kubernetes.md.
apiVersion: v1
kind: Pod
metadata:
  name: quorill-recover
spec:
  restartPolicy: Never
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    # Quorill's image has no shell.
    - name: copy
      image: busybox:1.37
      command:
        - sh
        - -ec
        - |
          if ls /data | grep -qvx lost+found; then
            echo "NEW_CLAIM is not empty, and nothing is copied over data: start again with another name for the new claims"
            exit 1
          fi
          cd /old
          for name in *; do
            # A node rebuilds its working copy at every start.
            case $name in
              lost+found | work) ;;
              *) cp -R "$name" /data ;;
            esac
          done
          find /data -name lost+found -prune -o -exec sync {} +
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: old, mountPath: /old, readOnly: true}
        - {name: new, mountPath: /data}
  containers:
    - name: quorill
      image: QUORILL_IMAGE
      args: [recover, --dir=/data, --yes]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: new, mountPath: /data}
  volumes:
    - name: old
      persistentVolumeClaim: {claimName: OLD_CLAIM, readOnly: true}
    - name: new
      persistentVolumeClaim: {claimName: NEW_CLAIM}
