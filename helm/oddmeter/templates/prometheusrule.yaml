{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $config := include "oddmeter.configText" $ | fromYaml }}
{{- $groups := include "oddmeter.ruleGroups" (dict "config" $config "grafanaUrl" .grafanaUrl) | fromYamlArray }}
{{- if kindIs "string" (first $groups) }}{{ fail (printf "cannot make rules of this config: %s" (first $groups)) }}{{ end }}
{{- /* The operator puts each of these in a ConfigMap, whose size is limited. */}}
{{- range $index, $some := chunk 4 $groups }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "oddmeter.fullname" $ }}-{{ $index }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge (include "oddmeter.labels" $ | fromYaml) $.Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $some | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
