apiVersion: v1
kind: Service
metadata:
  name: {{ include "antiphon.name" . }}
  labels: {{- include "antiphon.labels" (list . "node") | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "antiphon.selector" (list . "node") | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.ports.http }}, targetPort: http }
---
# Its name resolves to the nodes that are ready, which is how Kamailio finds them.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "antiphon.name" . }}-nodes
  labels: {{- include "antiphon.labels" (list . "node") | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "antiphon.selector" (list . "node") | nindent 4 }}
  ports:
    - { name: sip, port: {{ .Values.ports.sip }}, protocol: UDP }
