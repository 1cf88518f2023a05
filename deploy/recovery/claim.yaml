# The claim that the StatefulSet will find for one pod. See docs/kubernetes.md.
# Keep its spec the same as the claim template in ../kubernetes.yaml.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: NEW_CLAIM
  labels: {app: quorill}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
