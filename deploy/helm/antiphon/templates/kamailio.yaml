{{- if .Values.kamailio.enabled }}
{{- $kamailio := .Values.kamailio }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "antiphon.name" . }}-kamailio
  labels: {{- include "antiphon.labels" (list . "kamailio") | nindent 4 }}
spec:
  replicas: {{ int $kamailio.replicas }}
  # The old pod holds the port that the new one needs.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: {{- include "antiphon.selector" (list . "kamailio") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "antiphon.labels" (list . "kamailio") | nindent 8 }}
    spec:
      {{- include "antiphon.pod" (list . $kamailio) | nindent 6 }}
      containers:
        - name: kamailio
          {{- include "antiphon.container" (list . $kamailio) | nindent 10 }}
          env:
            - { name: ADDRESS, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: PORT, value: {{ quote $kamailio.port }} }
            - { name: PUBLIC_ADDRESS, value: {{ quote $kamailio.publicAddress }} }
            - { name: TRUSTED, value: {{ concat .Values.clusterNetworks $kamailio.callerNetworks | join "," | quote }} }
            - { name: NODES, value: "{{ include "antiphon.name" . }}-nodes.{{ .Release.Namespace }}.svc:{{ .Values.ports.sip }}" }
          ports:
            - { name: sip, containerPort: {{ $kamailio.port }}, protocol: UDP }
            - { name: sip-tcp, containerPort: {{ $kamailio.port }} }
          readinessProbe:
            tcpSocket: { port: sip-tcp }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
{{- end }}
