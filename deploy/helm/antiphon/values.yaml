# No image is published: build deploy/Dockerfile, and push it where your cluster can pull it.
image:
  repository: antiphon
  tag: "" # The chart's appVersion.
imagePullSecrets: []

# A Secret that you make. It must hold ANTIPHON_DATABASE and ANTIPHON_TOKEN. Every key of it becomes a variable, so the
# providers' keys go in it too.
secret: antiphon

# The files to serve. The first takes the calls that name no agent.
agents: [agent.toml]
# Those, and the files that they include, by names with no folder. A change restarts the nodes, one drain at a time.
files:
  agent.toml: |
    name = "assistant"
    greeting = "Hello, how can I help?"
    prompt = "You answer the phone. Be brief."

# More flags for `antiphon serve`, and more variables, as in a container's `env`.
extraArgs: []
extraEnv: []

# Used when autoscaling is off.
replicas: 2
# The most calls on one node. Set it from the measured cost of your agent's calls.
maxCalls: 200
# How long a stopping node's calls may go on.
drainSeconds: 600

autoscaling:
  # It needs `antiphon_live_calls` in the custom metrics API, as from podMonitor and the Prometheus Adapter.
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # The average to keep to. What is left of maxCalls takes a rush, or a dead node's share, while a new node starts.
  callsPerNode: 120

# For the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
  # With tlsSecret, a name in that certificate.
  serverName: ""

# Audio goes straight to a node, so a node takes its machine's address, and a machine has one node. Turn this off only
# if callers can reach pods' addresses.
hostNetwork: true
ports:
  http: 8080
  sip: 5070
  webrtc: 8189
  rtp: 10000-19999
# The networks of the cluster's machines and pods. Anything in them may send a node SIP, so narrow them.
clusterNetworks: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16]

# A Secret of type kubernetes.io/tls. With it the nodes speak only HTTPS. They read it at their start and on SIGHUP, so
# restart them when it is renewed.
tlsSecret: ""

# For the API, the page and Twilio. Put your Ingress or balancer in front of it.
service:
  type: ClusterIP
  annotations: {}

# Each node's recordings, models, and the records that wait out a database outage.
storage:
  size: 20Gi
  className: ""

# No CPU limit: a throttled node sends its audio late.
resources:
  requests: { cpu: "2", memory: 2Gi }
nodeSelector: {}
tolerations: []

kamailio:
  enabled: true
  image:
    repository: antiphon-kamailio
    tag: ""
  # A call's signalling stays with the Kamailio that it came by. Give your carrier each one's address.
  replicas: 1
  port: 5060
  # The networks of the carriers or PBXs that may call Kamailio, beside clusterNetworks. Without Kamailio, add them there.
  callerNetworks: []
  # The address that callers know it by, if that is not its machine's own.
  publicAddress: ""
  resources:
    requests: { cpu: 100m, memory: 320Mi }
  nodeSelector: {}
  tolerations: []
