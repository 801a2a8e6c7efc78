# promtool test rules tests/deploy/rules_test.yml
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy installation with two gateways raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="meterlens", instance="gateway:8000"}', values: 1x420}
      - {series: meterlens_oldest_undelivered_alert_seconds, values: 20x420}
      - {series: 'meterlens_alert_deliveries{status="failed"}', values: 0x420}
      - {series: 'meterlens_alert_deliveries{status="pending"}', values: 3x420}
      - {series: meterlens_silent_meters, values: 0x420}
      - {series: 'meterlens_source_alarms{source="head-end", kind="missing"}', values: 0x420}
      - {series: meterlens_oldest_unsent_source_alarm_seconds, values: 20x420}
      - {series: 'meterlens_meters{readings="fresh", instance="a"}', values: 97x420}
      - {series: 'meterlens_meters{readings="stale", instance="a"}', values: 3x420}
      - {series: 'meterlens_meters{readings="stale", instance="b"}', values: 3x420}
      - {series: 'meterlens_meters{readings="retired", instance="a"}', values: 500x420}
      - {series: 'meterlens_forecast_wape{window="recent"}', values: 0.25x420}
      - {series: 'meterlens_forecast_wape{window="baseline"}', values: 0.2x420}
      - {series: 'meterlens_forecast_scored_days{window="recent"}', values: 500x420}
      - {series: 'meterlens_fleet_failed_customers{service="traits"}', values: 0x420}
      - {series: meterlens_oldest_waiting_job_seconds, values: 30x420}
      - {series: meterlens_workers, values: 2x420}
      - {series: meterlens_measured_timestamp_seconds, values: 0+60x420}
      - {series: 'meterlens_http_requests_total{part="gateway", status="200"}', values: 0+1000x420}
      - {series: 'meterlens_http_requests_total{part="gateway", status="503"}', values: 0+1x420}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 7h, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="meterlens", instance="nilm:8000"}', values: 0x420}
      - {series: meterlens_oldest_undelivered_alert_seconds, values: 0+60x420}
      - {series: 'meterlens_alert_deliveries{status="failed"}', values: 1x420}
      - {series: meterlens_silent_meters, values: 4x420}
      - {series: 'meterlens_source_alarms{source="head-end", kind="missing"}', values: 1x420}
      - {series: meterlens_oldest_unsent_source_alarm_seconds, values: 0+60x420}
      - {series: 'meterlens_meters{readings="fresh", instance="a"}', values: 93x420}
      - {series: 'meterlens_meters{readings="fresh", instance="b"}', values: 93x420}
      - {series: 'meterlens_meters{readings="stale", instance="a"}', values: 7x420}
      - {series: 'meterlens_forecast_wape{window="recent"}', values: 0.3x420}
      - {series: 'meterlens_forecast_wape{window="baseline"}', values: 0.2x420}
      - {series: 'meterlens_forecast_scored_days{window="recent"}', values: 500x420}
      - {series: 'meterlens_failed_jobs{service="gateway", kind="import"}', values: 1x420}
      - {series: 'meterlens_fleet_failed_customers{service="traits"}', values: 2x420}
      - {series: meterlens_oldest_waiting_job_seconds, values: 0+60x420}
      - {series: meterlens_workers, values: 0x420}
      - {series: meterlens_measured_timestamp_seconds, values: 0x420}
      - {series: 'meterlens_http_requests_total{part="gateway", status="200"}', values: 0+1000x420}
      - {series: 'meterlens_http_requests_total{part="gateway", status="503"}', values: 0+100x420}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="MeterlensAlertsUndelivered"}', value: 1}
          - {labels: '{alertname="MeterlensAlertDeliveriesFailed"}', value: 1}
          - {labels: '{alertname="MeterlensSilentMeters"}', value: 1}
          - {labels: '{alertname="MeterlensSourceAlarm"}', value: 1}
          - {labels: '{alertname="MeterlensSourceAlarmsUndelivered"}', value: 1}
          - {labels: '{alertname="MeterlensStaleReadings"}', value: 1}
          - {labels: '{alertname="MeterlensForecastErrorDrifting"}', value: 1}
          - {labels: '{alertname="MeterlensJobsFailed"}', value: 1}
          - {labels: '{alertname="MeterlensFleetCustomersFailed"}', value: 1}
          - {labels: '{alertname="MeterlensJobsWaiting"}', value: 1}
          - {labels: '{alertname="MeterlensNoWorkers"}', value: 1}
          - {labels: '{alertname="MeterlensStoreUnreachable"}', value: 1}
          - {labels: '{alertname="MeterlensPartDown"}', value: 1}
          - {labels: '{alertname="MeterlensServerErrors"}', value: 1}
