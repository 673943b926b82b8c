# Written by `oddmeter init`, and yours to edit. A watch pages unless it has `alert: {enabled: false}`; then
# it is evidence in the incidents of others. One with a `limit` pages only at that limit, or ahead of it.
prometheus:
  url: http://prometheus:9090

# Who calls whom, from traces. A cascade is then one incident, and its deepest service the first suspect.
topology:
  query: sum by (client, server) (rate(traces_service_graph_request_total[5m]))

changes:
  # A page names the deploy that it followed, and waits out its warm-up. Scaling is no deploy.
  - name: deploy
    query: |-
      max by (namespace, deployment) (changes(kube_deployment_status_observed_generation[3m]))
      unless max by (namespace, deployment) (changes(kube_deployment_spec_replicas[3m])) > 0

  # A change to a StatefulSet, other than its scale.
  - name: StatefulSet update
    query: |-
      max by (namespace, statefulset) (changes(kube_statefulset_status_observed_generation[3m]))
      unless max by (namespace, statefulset) (changes(kube_statefulset_replicas[3m])) > 0

  # A change to a DaemonSet.
  - name: DaemonSet update
    query: max by (namespace, daemonset) (changes(kube_daemonset_status_observed_generation[3m]))

defaults:
  timezone: UTC # set that of your users, such as Europe/Berlin
  detectors: [seasonal] # the cheapest; the watches that matter most add donut

watches:
  # ---- HTTP, from Prometheus's client libraries ----

  # Requests a second. A service that vanishes counts as 0.
  - name: http_traffic
    query: sum by (namespace, job) (rate(http_requests_total[5m]))
    direction: down
    missing: zero
    min_deviation: {absolute: 0.05, relative: 10%}
    detectors: [seasonal, donut]

  # The share of requests that fail. Error series appear with the first error, so `or` gives 0 until then.
  - name: http_errors
    query: |-
      (sum by (namespace, job) (rate(http_requests_total{code=~"5.."}[5m]))
        or 0 * sum by (namespace, job) (rate(http_requests_total[5m])))
      / sum by (namespace, job) (rate(http_requests_total[5m]))
    direction: up
    min_deviation: {absolute: 0.005}
    detectors: [seasonal, donut]

  # Mean seconds a request. The mean pages, since a quantile leaps where it crosses a coarse bucket.
  - name: http_latency
    query: |-
      sum by (namespace, job) (rate(http_request_duration_seconds_sum[5m])
        unless resets(http_request_duration_seconds_sum[5m]) > resets(http_request_duration_seconds_count[5m]))
      / sum by (namespace, job) (rate(http_request_duration_seconds_count[5m]))
    direction: up
    min_deviation: {absolute: 0.005, relative: 25%}
    detectors: [seasonal, donut]

  # The same for each replica, which finds the one that is slower than its siblings.
  - name: http_replica_latency
    query: |-
      sum by (namespace, job, pod) (rate(http_request_duration_seconds_sum[5m])
        unless resets(http_request_duration_seconds_sum[5m]) > resets(http_request_duration_seconds_count[5m]))
      / sum by (namespace, job, pod) (rate(http_request_duration_seconds_count[5m]))
    direction: up
    peers: [namespace, job]
    min_deviation: {absolute: 0.01, relative: 50%}

  # The slowest 5% of requests take this many seconds or more.
  - name: http_latency_p95
    query: histogram_quantile(0.95, sum by (namespace, job, le) (rate(http_request_duration_seconds_bucket[5m])))
    direction: up
    min_deviation: {absolute: 0.01, relative: 100%}
    alert: {enabled: false}

  # ---- Scrape targets ----

  # 1 while any target of a job answers. A job that vanishes counts as 0.
  - name: job_up
    query: max by (namespace, job) (up)
    direction: down
    missing: zero
    min_deviation: {absolute: 0.5}
    alert: {for: 5m}

  # ---- kube-state-metrics ----

  # Restarts of a container in 20 minutes, from the third on. A stray restart counts as 0.
  - name: crash_loop
    query: |-
      max by (namespace, workload) (label_replace(
        round(increase(kube_pod_container_status_restarts_total[20m])) >= 3
        or 0 * kube_pod_container_status_restarts_total,
        "workload", "$1", "pod", "(.+?)(-[0-9]+|-[b-df-hj-np-tv-z2-9]{6,10})?(-[b-df-hj-np-tv-z2-9]{5})?"))
    direction: up
    limit: {above: 3, within: 1s}
    min_deviation: {absolute: 0.5}

  # Replicas that have been unavailable for 15 minutes on end, which a rollout's or an autoscaler's are not.
  - name: deployment_stuck
    query: |-
      max by (namespace, deployment) (min_over_time(kube_deployment_status_replicas_unavailable[15m]))
      unless max by (namespace, deployment) (changes(kube_deployment_status_replicas_updated[15m])) > 0
    direction: up
    limit: {above: 1, within: 1s}
    min_deviation: {absolute: 0.5}

  # Replicas that have not been ready for 15 minutes on end, while no update is advancing.
  - name: statefulset_stuck
    query: |-
      clamp_min(max by (namespace, statefulset) (min_over_time(kube_statefulset_replicas[15m]))
        - max by (namespace, statefulset) (max_over_time(kube_statefulset_status_replicas_ready[15m])), 0)
      unless max by (namespace, statefulset) (changes(kube_statefulset_status_replicas_updated[15m])) > 0
    direction: up
    limit: {above: 1, within: 1s}
    min_deviation: {absolute: 0.5}

  # Pods that have been unavailable for 15 minutes on end, while no update is advancing.
  - name: daemonset_stuck
    query: |-
      max by (namespace, daemonset) (min_over_time(kube_daemonset_status_number_unavailable[15m]))
      unless max by (namespace, daemonset) (changes(kube_daemonset_status_updated_number_scheduled[15m])) > 0
    direction: up
    limit: {above: 1, within: 1s}
    min_deviation: {absolute: 0.5}

  # ---- CronJobs ----

  # Seconds since a CronJob succeeded, once a run that was due two hours ago has failed or not begun, and
  # otherwise 0. A long run may go on until the next is overdue.
  - name: cronjob_missed
    query: |-
      (time() - max by (namespace, cronjob) (kube_cronjob_status_last_successful_time or kube_cronjob_created))
      and max by (namespace, cronjob) (kube_cronjob_next_schedule_time)
      and (
        time() - max by (namespace, cronjob) (kube_cronjob_next_schedule_time) > 7200
        or max by (namespace, cronjob) (kube_cronjob_next_schedule_time offset 2h < time() - 7200
            or kube_cronjob_status_last_schedule_time offset 2h)
          > max by (namespace, cronjob) (kube_cronjob_status_last_successful_time or kube_cronjob_created)
          unless max by (namespace, cronjob) (avg_over_time(kube_cronjob_status_active[115m])) == 1)
      or 0 * max by (namespace, cronjob) (kube_cronjob_next_schedule_time)
    direction: up
    min_deviation: {absolute: 3600}
    new_normal_after: 14d
    alert: {for: 5m}

  # ---- cAdvisor and the kubelet ----

  # Cores that a workload uses.
  - name: container_cpu
    query: |-
      sum by (namespace, workload) (label_replace(
        rate(container_cpu_usage_seconds_total{container!~"|POD", image!=""}[5m]),
        "workload", "$1", "pod", "(.+?)(-[0-9]+|-[b-df-hj-np-tv-z2-9]{6,10})?(-[b-df-hj-np-tv-z2-9]{5})?"))
    min_deviation: {absolute: 0.1, relative: 50%}
    direction: up
    alert: {enabled: false}

  # The share of periods in which a workload was held to its CPU limit.
  - name: container_throttling
    query: |-
      max by (namespace, workload) (label_replace(
        rate(container_cpu_cfs_throttled_periods_total{container!~"|POD"}[5m])
        / rate(container_cpu_cfs_periods_total{container!~"|POD"}[5m]),
        "workload", "$1", "pod", "(.+?)(-[0-9]+|-[b-df-hj-np-tv-z2-9]{6,10})?(-[b-df-hj-np-tv-z2-9]{5})?"))
    direction: up
    min_deviation: {absolute: 0.2}
    alert: {enabled: false}

  # Bytes that a workload's largest container uses.
  - name: container_memory
    query: |-
      max by (namespace, workload) (label_replace(
        container_memory_working_set_bytes{container!~"|POD"},
        "workload", "$1", "pod", "(.+?)(-[0-9]+|-[b-df-hj-np-tv-z2-9]{6,10})?(-[b-df-hj-np-tv-z2-9]{5})?"))
    min_deviation: {absolute: 5e7, relative: 30%}
    direction: up
    alert: {enabled: false}

  # The share of its memory limit that a workload's fullest container uses. It pages before the OOM kill.
  - name: container_memory_limit
    query: |-
      max by (namespace, workload) (label_replace(
        container_memory_working_set_bytes{container!~"|POD"} / on (namespace, pod, container) group_left ()
        max by (namespace, pod, container) (kube_pod_container_resource_limits{resource="memory"} > 0),
        "workload", "$1", "pod", "(.+?)(-[0-9]+|-[b-df-hj-np-tv-z2-9]{6,10})?(-[b-df-hj-np-tv-z2-9]{5})?"))
    direction: up
    min_deviation: {absolute: 0.1}
    limit: {above: 1, within: 6h}

  # The share of a persistent volume that is used. It pages a day before the volume is full.
  - name: volume_used
    query: |-
      1 - max by (namespace, persistentvolumeclaim) (
        kubelet_volume_stats_available_bytes / (kubelet_volume_stats_capacity_bytes > 0))
    direction: up
    min_deviation: {absolute: 0.1}
    limit: {above: 1, within: 24h}

  # ---- Certificates ----

  # Seconds until a certificate of cert-manager's expires. It pages a week before.
  - name: managed_certificate
    query: min by (namespace, name) (certmanager_certificate_expiration_timestamp_seconds > 0) - time()
    step: 10m
    direction: down
    limit: {below: 0, within: 7d}
