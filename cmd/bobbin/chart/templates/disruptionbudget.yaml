{{- /* A lone node has none, as it could only keep its machine from ever being drained. */ -}}
{{- if gt (int .Values.nodes) 1 -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "bobbin.name" . }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "bobbin.selector" . | nindent 6 }}
{{- end }}
