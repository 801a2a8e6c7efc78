{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $release := include "meterlens.release" . | fromYaml }}
{{- $gateway := dict "matchLabels" (include "meterlens.part" (list . "gateway") | fromYaml) }}
{{- $isService := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (include "meterlens.services" . | fromJsonArray) }}
{{- $services := dict "matchLabels" $release "matchExpressions" (list $isService) }}
# Every pod reaches DNS and the store, and is reached by Prometheus. The policies below allow the little more.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  podSelector:
    matchLabels: {{ toJson $release }}
  policyTypes: [Ingress, Egress]
  {{- with $policy.metricsFrom }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: 8000}]
  {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $policy.store }}
    - {{ toJson . }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-gateway
spec:
  podSelector: {{ toJson $gateway }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{ toJson $policy.gatewayFrom }}
      ports: [{port: 8000}]
  egress:
    - to: [{podSelector: {{ toJson $services }}}]
      ports: [{port: 8000}]
    {{- range concat $policy.signIn $policy.sourceAlarms }}
    - {{ toJson . }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-services
spec:
  podSelector: {{ toJson $services }}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {{ toJson $gateway }}}]
      ports: [{port: 8000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-webhooks
spec:
  podSelector:
    matchLabels: {{- include "meterlens.part" (list . "ebike-monitor") | nindent 6 }}
  policyTypes: [Egress]
  egress: {{ toJson $policy.webhooks }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-sources
spec:
  podSelector:
    matchLabels: {{- include "meterlens.part" (list . "worker") | nindent 6 }}
  policyTypes: [Egress]
  egress: {{ toJson $policy.sources }}
{{- end }}
