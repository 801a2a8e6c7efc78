{{/* Selects every pod of this release. */}}
{{- define "meterlens.release" -}}
app.kubernetes.io/name: meterlens
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Selects one part's pods. Takes (list $ part). */}}
{{- define "meterlens.part" -}}
{{ include "meterlens.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The five services, as a JSON list. */}}
{{- define "meterlens.services" -}}
{{ without (keys .Values.parts) "gateway" "worker" | sortAlpha | toJson }}
{{- end }}

{{/* What every pod has, but for its containers. Takes (list $ options). */}}
{{- define "meterlens.pod" -}}
{{- $options := last . -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.images.pullSecrets }}
nodeSelector: {{ toJson $options.nodeSelector }}
tolerations: {{ toJson $options.tolerations }}
priorityClassName: {{ quote $options.priorityClassName }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
volumes:
  - name: scratch
    emptyDir: {sizeLimit: {{ $options.scratch }}}
{{- end }}

{{/* What every container has. Takes (list $ part options). */}}
{{- define "meterlens.container" -}}
{{- $root := first . -}}
{{- $part := index . 1 -}}
{{- $image := ternary "worker" "serve" (eq $part "worker") -}}
name: {{ $part }}
image: {{ get $root.Values.images $image | required (printf "Set images.%s to the image that you pushed." $image) | quote }}
{{- /* An emptyDir's size is only a limit. Without a request, a pod can land on a node that lacks the room. */}}
resources: {{ merge (deepCopy (last .).resources) (dict "requests" (dict "ephemeral-storage" (last .).scratch)) | toJson }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: scratch, mountPath: /tmp}
  {{- if and (eq $part "worker") $root.Values.sourceClaim }}
  - {name: sources, mountPath: /sources, readOnly: true}
  {{- end }}
env:
  {{- $secrets := list "DATABASE_URL" "REDIS_URL" "INTERNAL_SECRET" "METRICS_TOKEN" (ternary "ADMIN_KEY" "" (eq $part "gateway")) }}
  {{- range compact $secrets }}
  - name: METERLENS_{{ . }}
    valueFrom:
      secretKeyRef:
        name: {{ required "Set `secret` to the name of the Secret. There are no default passwords." $root.Values.secret }}
        key: METERLENS_{{ . }}
  {{- end }}
  {{- if eq $part "ebike-monitor" }}
  - name: METERLENS_MQTT_URL
    valueFrom:
      secretKeyRef: {name: {{ $root.Values.secret }}, key: METERLENS_MQTT_URL, optional: true}
  {{- end }}
  {{- if eq $part "gateway" }}
  - name: METERLENS_OIDC_CLIENT_SECRET
    valueFrom:
      secretKeyRef: {name: {{ $root.Values.secret }}, key: METERLENS_OIDC_CLIENT_SECRET, optional: true}
  {{- end }}
  {{- if has $part (list "gateway" "worker") }}
  - name: METERLENS_SOURCE_KEY
    valueFrom:
      secretKeyRef: {name: {{ $root.Values.secret }}, key: METERLENS_SOURCE_KEY, optional: true}
  {{- end }}
  {{- $folders := ternary (dict "source_folders" (list "/sources")) dict (not (empty $root.Values.sourceClaim)) }}
  {{- $urls := dict }}
  {{- range include "meterlens.services" $root | fromJsonArray }}
  {{- $_ := set $urls . (printf "http://%s-%s:8000" $root.Release.Name .) }}
  {{- end }}
  {{- range $name, $value := merge (dict "service_urls" $urls) $root.Values.settings $folders }}
  - name: METERLENS_{{ upper $name }}
    value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
{{- end }}
