apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  labels: {{- include "meterlens.part" (list . "migrate") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "meterlens.part" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "meterlens.pod" (list . .Values.defaults) | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "meterlens.container" (list . "migrate" .Values.defaults) | indent 10 | trim }}
          args: [migrate]
