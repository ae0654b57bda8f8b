{{- if .Values.autoscaling.enabled }}
{{- if ge (int .Values.autoscaling.callsPerNode) (int .Values.maxCalls) }}
{{- fail "autoscaling.callsPerNode must be under maxCalls, or the nodes are full before another is added" }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "antiphon.name" . }}
  labels: {{- include "antiphon.labels" (list . "node") | nindent 4 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: {{ include "antiphon.name" . }} }
  minReplicas: {{ int .Values.autoscaling.minReplicas }}
  maxReplicas: {{ int .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: { name: antiphon_live_calls }
        target: { type: AverageValue, averageValue: {{ int .Values.autoscaling.callsPerNode | quote }} }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - { type: Pods, value: 1, periodSeconds: 300 }
{{- end }}
