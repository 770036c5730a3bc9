rule_files: [../../deploy/prometheus-rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'postbox_workers', values: 1x20 0x20}
      - {series: 'postbox_queue_oldest_job_age_seconds{queue="slow"}', values: 0+60x40}
      - {series: 'postbox_queue_oldest_job_age_seconds{queue="paused"}', values: 0+60x40}
      - {series: 'postbox_queue_paused{queue="paused"}', values: 1x40}
      - {series: 'postbox_job_runs_total{name="Bad",queue="q",outcome="failed"}', values: 0+2x40}
      - {series: 'postbox_job_runs_total{name="Busy",queue="q",outcome="failed"}', values: 0+2x40}
      - {series: 'postbox_job_runs_total{name="Busy",queue="q",outcome="succeeded"}', values: 0+100x40}
      - {series: 'postbox_limit_held{limit="api"}', values: 1x40}
      - {series: 'postbox_budget_size{limit="api"}', values: 100x40}
      - {series: 'postbox_budget_used{limit="api"}', values: 0+3x40}
      - {series: 'postbox_budget_forecast{limit="api"}', values: 500x40}
      - {series: 'postbox_collector_last_seen_timestamp_seconds{id="1",collector="laptop"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PostboxNoWorkers"}', value: 1}
          - {labels: '{alertname="PostboxLongWait"}', value: 1}
          - {labels: '{alertname="PostboxFailureSpike"}', value: 1}
          - {labels: '{alertname="PostboxLimitHeld"}', value: 1}
          - {labels: '{alertname="PostboxBudgetRunningOut"}', value: 1}
          - {labels: '{alertname="PostboxCollectorSilent"}', value: 1}
