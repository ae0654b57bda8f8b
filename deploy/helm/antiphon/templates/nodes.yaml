{{- $name := include "antiphon.name" . }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tlsSecret) }}
{{- $ports := .Values.ports }}
# A StatefulSet, so that a node comes back to its own recordings and spool.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "antiphon.labels" (list . "node") | nindent 4 }}
spec:
  serviceName: {{ $name }}-nodes
  podManagementPolicy: Parallel
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  # Kamailio has found a new node before the next one drains.
  minReadySeconds: 40
  selector:
    matchLabels: {{- include "antiphon.selector" (list . "node") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "antiphon.labels" (list . "node") | nindent 8 }}
      annotations:
        checksum/files: {{ toJson .Values.files | sha256sum | quote }}
    spec:
      {{- include "antiphon.pod" (list . .Values) | nindent 6 }}
      # SIGTERM starts the drain. The rest is for writing the last records.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      containers:
        - name: antiphon
          {{- include "antiphon.container" (list . .Values) | nindent 10 }}
          args:
            - serve
            {{- range .Values.agents }}
            - {{ printf "/etc/antiphon/%s" . | quote }}
            {{- end }}
            - --node=$(POD_NAME)
            - --http=0.0.0.0:{{ $ports.http }}
            - --advertise=$(POD_IP)
            - --webrtc=$(POD_IP):{{ $ports.webrtc }}
            - --sip=$(POD_IP):{{ $ports.sip }}
            - --sip-allow={{ join "," .Values.clusterNetworks }}
            - --rtp-ports={{ $ports.rtp }}
            - --max-calls={{ int .Values.maxCalls }}
            - --drain-timeout={{ int .Values.drainSeconds }}
            - --log-format=json
            {{- if .Values.tlsSecret }}
            - --http-cert=/etc/antiphon-tls/tls.crt
            - --http-key=/etc/antiphon-tls/tls.key
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - secretRef: { name: {{ quote .Values.secret }} }
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            # Named, so that a pod without them does not start. It would keep its records to itself.
            {{- range list "ANTIPHON_DATABASE" "ANTIPHON_TOKEN" }}
            - { name: {{ . }}, valueFrom: { secretKeyRef: { name: {{ quote $.Values.secret }}, key: {{ . }} } } }
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: http, containerPort: {{ $ports.http }} }
            - { name: sip, containerPort: {{ $ports.sip }}, protocol: UDP }
            - { name: webrtc, containerPort: {{ $ports.webrtc }}, protocol: UDP }
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # The store may have a migration to make before the port answers.
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 900
          # Slow to act, since a restart ends every call.
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: data, mountPath: /var/lib/antiphon }
            - { name: agents, mountPath: /etc/antiphon, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.tlsSecret }}
            - { name: tls, mountPath: /etc/antiphon-tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: agents, configMap: { name: {{ $name }} } }
        - { name: tmp, emptyDir: {} }
        {{- with .Values.tlsSecret }}
        - { name: tls, secret: { secretName: {{ quote . }} } }
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote .Values.storage.size }} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "antiphon.labels" (list . "node") | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "antiphon.selector" (list . "node") | nindent 6 }}
