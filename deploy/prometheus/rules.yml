# Every replica reports the whole installation's gauges, so each rule takes the max.
groups:
  - name: meterlens-alerts
    rules:
      - alert: MeterlensAlertsUndelivered
        expr: max(meterlens_oldest_undelivered_alert_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: An e-bike alert has waited over five minutes for its webhook's receiver.
          action: Check the receiver. GET /v1/ebike-monitor/webhooks/{id}/deliveries gives its last answer.

      - alert: MeterlensAlertDeliveriesFailed
        expr: max(meterlens_alert_deliveries{status="failed"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} e-bike alert deliveries have used up their retries."
          action: Mend the receiver, then POST /v1/ebike-monitor/webhooks/{id}/replay.

      - alert: MeterlensSilentMeters
        expr: max(meterlens_silent_meters) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} meters have stopped sending windows, so charging there goes unseen."
          action: GET /v1/ebike-monitor/silent-meters lists them.

  - name: meterlens-data
    rules:
      - alert: MeterlensSourceAlarm
        expr: max by (source, kind) (meterlens_source_alarms) > 0
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} has an alarm: {{ $labels.kind }}."
          action: GET /v1/source-alarms gives the cause, as does the console's Sources page.

      - alert: MeterlensSourceAlarmsUndelivered
        expr: max(meterlens_oldest_unsent_source_alarm_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: An alarm about a source has waited over half an hour for its contact.
          action: GET /v1/source-contacts gives each one's last error.

      - alert: MeterlensStaleReadings
        expr: >-
          max(meterlens_meters{readings="stale"})
          / sum(max by (readings) (meterlens_meters{readings=~"fresh|stale"})) > 0.05
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the meters in use have no reading from the last three days."
          action: Check the feed from the head-end system, and the latest import jobs.

      - alert: MeterlensForecastErrorDrifting
        expr: >-
          max(meterlens_forecast_wape{window="recent"}) > 1.3 * max(meterlens_forecast_wape{window="baseline"})
          and min(meterlens_forecast_scored_days) >= 100
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The error of recent forecasts is over 1.3 times that of the eight weeks before.
          action: Check that weather is arriving, and that holidays and closures are entered.

  - name: meterlens-platform
    rules:
      - alert: MeterlensJobsFailed
        expr: max by (service, kind) (meterlens_failed_jobs) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} jobs of {{ $labels.service }} failed in the last hour."
          action: GET /v1/jobs?status=failed names each one's cause.

      - alert: MeterlensFleetCustomersFailed
        expr: max by (service) (meterlens_fleet_failed_customers) > 0
        labels: {severity: warning}
        annotations:
          summary: "The latest run of {{ $labels.service }} failed for {{ $value }} customers."
          action: GET /v1/runs/{service}/failures lists them.

      - alert: MeterlensJobsWaiting
        expr: max(meterlens_oldest_waiting_job_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: A job has waited over half an hour for a worker.
          action: Add workers.

      - alert: MeterlensNoWorkers
        expr: max(meterlens_workers) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is running, so imports, training and fleet runs are waiting.
          action: Read the workers' logs.

      - alert: MeterlensStoreUnreachable
        expr: time() - max(meterlens_measured_timestamp_seconds) > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway has reached both the database and Redis for two minutes.
          action: Check both, and their disks.

      - alert: MeterlensPartDown
        expr: up{job="meterlens"} == 0 or absent(up{job="meterlens"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.instance \"Meterlens\" }} does not answer Prometheus."
          action: GET /readyz names the parts that are down. If there are none, check the metrics token.

      - alert: MeterlensServerErrors
        expr: >-
          sum(rate(meterlens_http_requests_total{part="gateway", status=~"5.."}[5m]))
          / sum(rate(meterlens_http_requests_total{part="gateway"}[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a 5xx."
          action: The dashboard shows the routes, and the logs have each request's id.
