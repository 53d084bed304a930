apiVersion: batch/v1
kind: Job
metadata:
  name: hook-{{ .Release.Revision }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: skewwalk.local/agent:{{ .Values.release }}
          args: [version]
