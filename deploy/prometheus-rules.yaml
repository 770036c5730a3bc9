# Example alerts. Every host reports the whole system, so each rule takes the maximum across hosts, never the sum.
groups:
  - name: postbox
    rules:
      - alert: PostboxNoWorkers
        expr: max(postbox_workers) == 0 or absent(postbox_workers)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is running, or no host can be scraped.

      - alert: PostboxLongWait
        expr: >-
          max by (queue) (postbox_queue_oldest_job_age_seconds) > 300
          unless max by (queue) (postbox_queue_paused) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Jobs in queue {{ $labels.queue }} have waited over 5 minutes.

      - record: name_outcome:job_runs:increase15m
        expr: sum by (name, outcome) (max by (queue, name, outcome) (increase(postbox_job_runs_total[15m])))

      - alert: PostboxFailureSpike
        expr: >-
          (sum by (name) (name_outcome:job_runs:increase15m{outcome!="succeeded"}) >= 10)
          / sum by (name) (name_outcome:job_runs:increase15m) >= 0.1
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the runs of {{ $labels.name }} fail.

      - alert: PostboxLimitHeld
        expr: max by (limit) (postbox_limit_held) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Limit {{ $labels.limit }} is held.

      - alert: PostboxBudgetRunningOut
        expr: >-
          max by (limit) (postbox_budget_forecast > postbox_budget_size)
          and max by (limit) (postbox_budget_used / postbox_budget_size) > 0.8
        labels: {severity: info}
        annotations:
          summary: Budget {{ $labels.limit }} will not last the day.

      - alert: PostboxCollectorSilent
        expr: time() - max by (id, collector) (postbox_collector_last_seen_timestamp_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: Collector {{ $labels.collector }} has been silent for 30 minutes.
