{{- range .Values.agents }}
{{- if not (hasKey $.Values.files .) }}
{{- fail (printf "agents names %s, which is not in files; add it with --set-file" .) }}
{{- end }}
{{- end }}
{{- range $name, $_ := .Values.files }}
{{- if contains "/" $name }}
{{- fail (printf "files has %s, and a ConfigMap holds no folders; give it a name with no /" $name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "antiphon.name" . }}
  labels: {{- include "antiphon.labels" (list . "node") | nindent 4 }}
data: {{- toYaml .Values.files | nindent 2 }}
