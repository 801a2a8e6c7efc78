# docker compose -f docker-compose.yml -f deploy/compose.prometheus.yml up --build --wait
services:
  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    secrets: [metrics_token]
    ports: ["127.0.0.1:9090:9090"] # it has no login of its own
    restart: unless-stopped

secrets:
  metrics_token:
    environment: METERLENS_METRICS_TOKEN

volumes:
  prometheus:
