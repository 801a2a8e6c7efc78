{{- range $part, $own := .Values.parts }}
{{- $options := mergeOverwrite (deepCopy $.Values.defaults) $own }}
{{- $name := printf "%s-%s" $.Release.Name $part }}
{{- $labels := include "meterlens.part" (list $ $part) | fromYaml | toJson }}
{{- $scales := lt (int $options.minReplicas) (int $options.maxReplicas) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  {{- if not $scales }}
  replicas: {{ $options.minReplicas }}
  {{- end }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      {{- include "meterlens.pod" (list $ $options) | nindent 6 }}
        {{- if and (eq $part "worker") $.Values.sourceClaim }}
        - name: sources
          persistentVolumeClaim: {claimName: {{ quote $.Values.sourceClaim }}, readOnly: true}
        {{- end }}
      # A worker finishes its jobs if it can. One that is cut off is taken over when its lease runs out.
      terminationGracePeriodSeconds: {{ ternary 300 30 (eq $part "worker") }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      containers:
        - {{ include "meterlens.container" (list $ $part $options) | indent 10 | trim }}
          {{- if eq $part "worker" }}
          args: [run, worker]
          readinessProbe:
            exec: {command: [meterlens, health, worker]}
            periodSeconds: 30
            timeoutSeconds: 20
          # The probe goes through Redis, so it outwaits a failover.
          livenessProbe:
            exec: {command: [meterlens, health, worker]}
            periodSeconds: 60
            timeoutSeconds: 20
            failureThreshold: 10
          {{- else }}
          args: [run, {{ $part }}, --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8000}
          # /healthz speaks for this process alone, so a dead service never takes the gateway out of rotation.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # It keeps answering until its callers have heard that it is going.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
{{- if ne $part "worker" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  selector: {{ $labels }}
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $labels }}
{{- if $scales }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $options.minReplicas }}
  maxReplicas: {{ $options.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $options.targetCpuPercent }}}
{{- end }}
{{- end }}
