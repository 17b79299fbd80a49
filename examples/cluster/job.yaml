# Tunes /results/shapes.csv with one pod for each GPU. The image must have `warptune` on its PATH, and NVRTC.
#   kubectl apply -f job.yaml && kubectl wait --for=condition=complete --timeout=1h job/warptune
# Then, wherever the volume is mounted:
#   warptune import /results/shard-*.db && warptune export -o table.db
apiVersion: batch/v1
kind: Job
metadata:
  name: warptune
spec:
  completionMode: Indexed
  completions: 4  # the N of auto/N below
  parallelism: 4
  backoffLimitPerIndex: 3  # a new pod goes on from its shard's cache
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: tune
          image: warptune:0.1.0
          command: ["warptune", "tune", "--shapes=/results/shapes.csv", "--shard=auto/4", "--cache=/results/shard-{shard}.db", "--jobs=8"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: "8", memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: warptune-results  # ReadWriteMany
