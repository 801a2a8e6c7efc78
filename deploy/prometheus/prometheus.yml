# For the compose file's network. In a cluster, the chart's PodMonitor finds the pods.
global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [rules.yml]

scrape_configs:
  - job_name: meterlens
    authorization:
      credentials_file: /run/secrets/metrics_token
    static_configs:
      - targets:
          - gateway:8000
          - traits:8000
          - recommender:8000
          - ebike-monitor:8000
          - nilm:8000
          - load-forecast:8000
