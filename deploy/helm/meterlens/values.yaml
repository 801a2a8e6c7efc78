images:
  # Required: the two images, with their tags, where you pushed them.
  serve: ""
  worker: ""
  pullSecrets: []

# Required: a Secret, made before the install, with METERLENS_DATABASE_URL, METERLENS_REDIS_URL,
# METERLENS_INTERNAL_SECRET, METERLENS_METRICS_TOKEN and METERLENS_ADMIN_KEY. It may have METERLENS_MQTT_URL, and
# METERLENS_SOURCE_KEY for sources' credentials.
secret: ""

# Further settings for every part, without their prefix. For example, power_retention_days: 90
settings: {}

# A PersistentVolumeClaim where files arrive. Workers read it at /sources, which sources may then use.
sourceClaim: ""

# What a part has, unless its entry under `parts` says otherwise.
defaults:
  # It scales on CPU between these two. Make them equal for a fixed number.
  minReplicas: 2
  maxReplicas: 4
  targetCpuPercent: 70
  resources:
    requests: {cpu: 500m, memory: 384Mi}
    limits: {cpu: "2", memory: 2Gi}
  # The size of /tmp, which is also requested of the node.
  # A Parquet export passes through the gateway's, and an upload through a worker's.
  scratch: 1Gi
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

parts:
  gateway: {maxReplicas: 8, scratch: 10Gi}
  traits: {}
  recommender: {}
  ebike-monitor: {maxReplicas: 8}
  nilm: {}
  load-forecast: {}
  worker:
    minReplicas: 1
    maxReplicas: 8
    scratch: 40Gi
    resources:
      requests: {cpu: "2", memory: 2Gi}
      limits: {cpu: "2", memory: 8Gi}

ingress:
  # With a host, the chart makes an Ingress for the gateway. Keys travel in a header, so it is always TLS.
  host: ""
  tlsSecret: ""
  className: ""
  annotations: {}

# A PodMonitor, for the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}

networkPolicy:
  enabled: true
  # Peers that may call the gateway. Empty admits any, and every call still needs a key.
  gatewayFrom: []
  # Peers that may scrape the gateway and the services.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules that reach PostgreSQL and Redis. Add a `to` for their addresses.
  store:
    - ports: [{port: 5432}, {port: 6379}]
  # Egress rules that reach your sign-in provider, such as `ports: [{port: 443}]`. Only the gateway gets them.
  signIn: []
  # Egress rules that reach your sources, such as `ports: [{port: 22}, {port: 443}]`. Only workers get them.
  sources: []
  # Egress rules that reach those who are told of sources' alarms. Only the gateway gets them.
  sourceAlarms: []
  # Egress rules that reach your alerts' receivers, mail server and MQTT broker. Only ebike-monitor gets them.
  webhooks:
    - ports: [{port: 443}, {port: 465}, {port: 587}, {port: 8883}]
