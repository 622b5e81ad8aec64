# A nightly harvest and report on Kubernetes. Push the image to your registry and name it below, then:
#   kubectl create configmap harvester --from-file=harvester.yaml
#   kubectl create secret generic harvester --from-env-file=harvester.env
#   kubectl apply -f config/cronjob.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: harvester
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: harvester
spec:
  schedule: "0 6 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 21600
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: harvester
              image: lineage-harvester:0.2.0
              # The report is written also when a source fails, and the job then fails with the harvest's status.
              command: [sh, -c, "harvester harvest; status=$?; harvester report --out report && exit $status"]
              envFrom:
                - secretRef: {name: harvester, optional: true}
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: config, mountPath: /data/harvester.yaml, subPath: harvester.yaml, readOnly: true}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: harvester}
            - name: config
              configMap: {name: harvester}
