{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "antiphon.name" . }}
  labels:
    {{- include "antiphon.labels" (list . "node") | nindent 4 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "antiphon.selector" (list . "node") | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      authorization:
        credentials: { name: {{ quote .Values.secret }}, key: ANTIPHON_TOKEN }
      {{- if .Values.tlsSecret }}
      scheme: https
      tlsConfig:
        serverName: {{ required "with tlsSecret, podMonitor.serverName must be a name in the certificate" .Values.podMonitor.serverName | quote }}
      {{- end }}
{{- end }}
