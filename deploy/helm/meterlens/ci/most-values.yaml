images: {serve: "meterlens:0.1.0", worker: "meterlens-worker:0.1.0", pullSecrets: [{name: registry}]}
secret: meterlens
settings:
  power_retention_days: 90
  max_upload_bytes: 34359738368
  log_level: WARNING
  webhook_allowed_networks: [10.20.0.0/16]
sourceClaim: incoming
defaults:
  nodeSelector: {pool: analytics}
  tolerations: [{key: analytics, operator: Exists}]
parts:
  nilm: {minReplicas: 1, maxReplicas: 1}
  ebike-monitor: {priorityClassName: alerts}
ingress:
  host: meterlens.example.org
  tlsSecret: meterlens-tls
  className: traefik
  annotations: {cert-manager.io/cluster-issuer: internal}
podMonitor: {enabled: true, labels: {release: prometheus}}
networkPolicy:
  gatewayFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
  sources: [{ports: [{port: 22}, {port: 443}]}]
  sourceAlarms: [{ports: [{port: 587}]}]
  store: [{to: [{ipBlock: {cidr: 10.10.0.0/24}}], ports: [{port: 5432}, {port: 6379}]}]
