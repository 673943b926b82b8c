# What the manual of 0.1.0 showed. It is a record of promises, so it is never edited to suit the code.

configs:
  README.md-1: |
    prometheus:
      url: http://prometheus:9090
    watches:
      - name: traffic
        query: sum by (service) (rate(http_requests_total[5m]))
  docs/alerts.md-1: |
    prometheus: {url: "http://prometheus:9090"}
    watches:
      - name: checkout_latency
        query: histogram_quantile(0.95, sum by (service, le) (rate(latency_seconds_bucket[5m])))
        alert:
          for: 3m
          keep_firing_for: 15m
          severity: critical
          labels: {team: shop}
          runbook_url: https://wiki.example.com/checkout
  docs/backends.md-1: |
    x-access: &access
      authorization: {credentials_file: /run/secrets/token}
      tls_config:
        ca_file: /run/secrets/ca.pem
        cert_file: /run/secrets/client.pem
        key_file: /run/secrets/client.key
      proxy_url: http://proxy.example.com:3128
    prometheus:
      <<: *access
      url: https://metrics.example.com/prometheus
    remote_write:
      <<: *access
      url: https://metrics.example.com/prometheus/api/v1/write
  docs/backends.md-2: |
    prometheus:
      url: http://victoriametrics:8428
    remote_write:
      url: http://victoriametrics:8428/api/v1/write
  docs/backends.md-3: |
    prometheus:
      url: http://vmselect:8481/select/0/prometheus
    remote_write:
      url: http://vminsert:8480/insert/0/prometheus/api/v1/write
  docs/backends.md-4: |
    prometheus:
      url: http://thanos-query:10902
      delay: 1m
    remote_write:
      url: http://thanos-receive:19291/api/v1/receive
      headers: {THANOS-TENANT: shop}
  docs/backends.md-5: |
    prometheus:
      url: http://mimir:8080/prometheus
      headers: {X-Scope-OrgID: shop}
      delay: 1m
    remote_write:
      url: http://mimir:8080/api/v1/push
      headers: {X-Scope-OrgID: shop}
  docs/configuration.md-1: |
    prometheus:
      url: http://prometheus:9090
    watches:
      - name: checkout_traffic
        query: sum by (service) (rate(http_requests_total[5m]))
  docs/configuration.md-2: |
    prometheus:
      url: http://prometheus:9090
    remote_write:
      url: http://prometheus:9090/api/v1/write
    storage: {path: /var/lib/oddmeter}
    defaults:
      timezone: Europe/Berlin
      alert: {labels: {team: shop}}
    watches:
      - name: checkout_latency
        query: |
          histogram_quantile(0.95,
            sum by (service, le) (rate(latency_seconds_bucket[5m])))
        direction: up
        min_deviation: {absolute: 0.05, relative: 10%}
        alert: {for: 3m, severity: critical}
        incidents:
          - {start: 2026-03-01T14:00:00Z, end: 2026-03-01T15:30:00Z, match: '{service="cart"}'}
      - name: node_health
        queries:
          cpu: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m]))
          memory: 1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes
          load: node_load1
        join_on: [instance]
  docs/configuration.md-3: |
    prometheus:
      url: http://prometheus:9090
    watches:
      - name: traffic_share
        partition: {by: service, count: 16}
        query: |
          sum by (service) (rate(http_requests_total{$partition}[5m]))
            / scalar(sum(rate(http_requests_total[5m])))
  docs/grafana.md-1: |
    prometheus: {url: "http://prometheus:9090"}
    grafana:
      url: http://grafana:3000
      token_file: /run/secrets/grafana
      write_episodes: true
    watches:
      - name: checkout_traffic
        query: sum by (service) (rate(http_requests_total[5m]))
  docs/kubernetes.md-1: |
    prometheus:
      url: https://prometheus.monitoring:9090
      authorization: {credentials_file: /etc/oddmeter/secrets/prometheus-token/token}
    watches:
      - name: traffic
        query: sum by (service) (rate(http_requests_total[5m]))
  docs/operating.md-1: |
    watches:
      - name: traffic
        query: sum by (service, route) (rate(http_requests_total{$partition}[5m]))
        partition: {by: service, count: 16}
  examples/http-service.yaml: |
    prometheus:
      url: http://localhost:9090
    watches:
      - name: http_rate
        query: sum by (job) (rate(http_requests_total[5m]))
        missing: zero # traffic that vanishes is an outage, not a gap
        min_deviation: {relative: 20%}
      - name: http_errors
        query: >-
          (sum by (job) (rate(http_requests_total{code=~"5.."}[5m]))
            or 0 * sum by (job) (rate(http_requests_total[5m])))
          / sum by (job) (rate(http_requests_total[5m]))
        direction: up
        min_deviation: {absolute: 0.01} # of all requests
        alert: {severity: critical}
      - name: http_latency
        query: histogram_quantile(0.95, sum by (job, le) (rate(http_request_duration_seconds_bucket[5m])))
        direction: up
        min_deviation: {absolute: 0.05, relative: 20%} # seconds
        alert: {for: 3m}
  examples/kubernetes.yaml: |
    prometheus:
      url: http://prometheus-operated.monitoring:9090
    defaults:
      direction: up
      alert: {for: 5m} # long enough for a rollout to pass
    watches:
      - name: workload_cpu
        query: sum by (namespace, container) (rate(container_cpu_usage_seconds_total{container!~"|POD"}[5m]))
        direction: both
        min_deviation: {absolute: 0.1, relative: 20%} # cores
      - name: workload_memory
        query: max by (namespace, container) (container_memory_working_set_bytes{container!~"|POD"})
        min_deviation: {absolute: 5e7, relative: 10%} # bytes
      - name: workload_restarts
        query: sum by (namespace, container) (increase(kube_pod_container_status_restarts_total[10m]))
        min_deviation: {absolute: 2}
      - name: deployment_unavailable
        query: max by (namespace, deployment) (kube_deployment_status_replicas_unavailable)
        min_deviation: {absolute: 0.5} # pods
  examples/node-exporter.yaml: |
    prometheus:
      url: http://localhost:9090
    watches:
      - name: node_health
        queries:
          cpu: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m]))
          iowait: avg by (instance) (rate(node_cpu_seconds_total{mode="iowait"}[5m]))
          load: max by (instance) (node_load1)
          memory: 1 - max by (instance) (node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)
          context_switches: sum by (instance) (rate(node_context_switches_total[5m]))
        join_on: [instance]
        alert: {for: 5m} # machines are often busy for a moment
      - name: node_network_received
        query: sum by (instance) (rate(node_network_receive_bytes_total{device!~"lo|veth.*"}[5m]))
        min_deviation: {absolute: 100000} # bytes a second
        alert: {for: 5m}
      - name: node_filesystem_used
        query: >-
          1 - max by (instance, mountpoint) (
            node_filesystem_avail_bytes{fstype!~"tmpfs|ramfs|squashfs"} / (node_filesystem_size_bytes > 0))
        step: 5m
        direction: up
        min_deviation: {absolute: 0.02} # of the file system
  examples/compose/oddmeter.yaml: |
    prometheus:
      url: http://prometheus:9090
    grafana:
      url: http://grafana:3000
      write_episodes: true
    defaults:
      step: 15s # so that a new Prometheus gives first scores within minutes
      history: 7d
    watches:
      - name: node_cpu
        query: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[1m]))
        direction: up
        min_deviation: {absolute: 0.1}
      - name: node_memory
        query: 1 - max by (instance) (node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)
        direction: up
        min_deviation: {absolute: 0.05}
  helm/oddmeter/files/starter.yaml: |
    prometheus:
      url: http://prometheus-operated:9090
    watches:
      - name: scraped_samples
        query: sum by (job) (scrape_samples_scraped)

commands:
- oddmeter backtest --url http://prometheus:9090 --query 'sum by (service) (rate(http_requests_total[5m]))' --report out.html
- oddmeter check --config oddmeter.yaml --live
- oddmeter rules --config oddmeter.yaml
- oddmeter run --config oddmeter.yaml
- oddmeter rules --config oddmeter.yaml > oddmeter-rules.yaml
- oddmeter rules --format inhibit
- oddmeter rules --config oddmeter.yaml --format prometheusrule --label release=prometheus
- oddmeter backtest --url http://prometheus:9090 --http-config access.yaml --query 'node_load1'
- oddmeter backtest --config oddmeter.yaml --watch checkout --pages-per-week 3 --report out.html
- oddmeter backtest --input in.csv --history 12d --scores out.csv
- oddmeter grafana push --url http://localhost:3000
- oddmeter grafana push --config oddmeter.yaml
- oddmeter grafana export dashboards
- oddmeter grafana print overview

# Each with its variable, or its choices.
flags:
  oddmeter: [--version]
  oddmeter backtest: [--url, --query, --http-config, --config, --watch, --input, --report, --scores, --pages-per-week,
    --history, --duration, --end, --sample, --incidents, --detector, --join-on, --step, --retrain, --direction
      up down both, --sensitivity, --min-deviation, --missing gap zero, --timezone, --for, --date-order
      dmy mdy, --decimal point comma]
  oddmeter check: [--config ODDMETER_CONFIG, --live]
  oddmeter grafana push: [--config, --url, --token-file, --folder]
  oddmeter rules: [--config ODDMETER_CONFIG, --format rules prometheusrule inhibit, --grafana-url, --runbook-url,
    --target-label, --replica-label, --name, --label]
  oddmeter run: [--config ODDMETER_CONFIG, --listen ODDMETER_LISTEN, --storage ODDMETER_STORAGE, --shard
      ODDMETER_SHARD, --shards ODDMETER_SHARDS]

# Each with its default. Those of `watches` could also stand under `defaults`.
keys:
  prometheus.url: null
  prometheus.basic_auth.username: null
  prometheus.basic_auth.password: null
  prometheus.basic_auth.password_file: null
  prometheus.authorization.type: "Bearer"
  prometheus.authorization.credentials: null
  prometheus.authorization.credentials_file: null
  prometheus.tls_config.ca_file: null
  prometheus.tls_config.cert_file: null
  prometheus.tls_config.key_file: null
  prometheus.tls_config.server_name: null
  prometheus.tls_config.insecure_skip_verify: false
  prometheus.headers: null
  prometheus.params: null
  prometheus.proxy_url: null
  prometheus.timeout: "1m"
  prometheus.delay: "30s"
  prometheus.max_concurrent_queries: 4
  prometheus.max_response_size: "256MiB"
  prometheus.compression: false
  remote_write.url: null
  remote_write.basic_auth.username: null
  remote_write.basic_auth.password: null
  remote_write.basic_auth.password_file: null
  remote_write.authorization.type: "Bearer"
  remote_write.authorization.credentials: null
  remote_write.authorization.credentials_file: null
  remote_write.tls_config.ca_file: null
  remote_write.tls_config.cert_file: null
  remote_write.tls_config.key_file: null
  remote_write.tls_config.server_name: null
  remote_write.tls_config.insecure_skip_verify: false
  remote_write.headers: null
  remote_write.params: null
  remote_write.proxy_url: null
  remote_write.timeout: "30s"
  remote_write.max_pending_samples: 5000000
  remote_write.external_labels: null
  grafana.url: null
  grafana.basic_auth.username: null
  grafana.basic_auth.password: null
  grafana.basic_auth.password_file: null
  grafana.authorization.type: "Bearer"
  grafana.authorization.credentials: null
  grafana.authorization.credentials_file: null
  grafana.tls_config.ca_file: null
  grafana.tls_config.cert_file: null
  grafana.tls_config.key_file: null
  grafana.tls_config.server_name: null
  grafana.tls_config.insecure_skip_verify: false
  grafana.headers: null
  grafana.params: null
  grafana.proxy_url: null
  grafana.timeout: "30s"
  grafana.token: null
  grafana.token_file: null
  grafana.write_episodes: false
  grafana.poll_interval: "1m"
  storage.path: "data"
  watches.detectors.seasonal.type: "seasonal"
  watches.detectors.seasonal.quorum: 0
  watches.detectors.donut.type: "donut"
  watches.detectors.donut.variant: "forecast"
  watches.detectors.donut.sharing: "cluster"
  watches.detectors.donut.window: 64
  watches.detectors.donut.hidden: 64
  watches.detectors.donut.latent: 6
  watches.detectors.donut.training_steps: 1200
  watches.detectors.donut.m_elbo: true
  watches.detectors.donut.injection: 0.01
  watches.detectors.donut.mcmc: 10
  watches.detectors.donut.samples: 1
  watches.detectors.gaussian.type: "gaussian"
  watches.detectors.gaussian.covariance: "full"
  watches.detectors.rrcf.type: "rrcf"
  watches.detectors.rrcf.trees: 30
  watches.detectors.rrcf.tree_size: 256
  watches.detectors.rrcf.shingle: 8
  watches.join_on: null
  watches.step: "1m"
  watches.history: "14d"
  watches.retrain: "1d"
  watches.direction: "both"
  watches.sensitivity: 1.0
  watches.min_deviation.absolute: 0.0
  watches.min_deviation.relative: 0.0
  watches.missing: "gap"
  watches.timezone: "UTC"
  watches.new_normal_after: "12h"
  watches.forget_after: null
  watches.max_series: 200000
  watches.incidents.start: null
  watches.incidents.end: null
  watches.incidents.match: "{}"
  watches.outputs: ["value", "expected", "band", "detector_score", "contribution", "shape", "absent"]
  watches.alert.enabled: true
  watches.alert.for: "0s"
  watches.alert.keep_firing_for: null
  watches.alert.severity: "warning"
  watches.alert.labels: null
  watches.alert.runbook_url: null
  watches.partition.by: null
  watches.partition.count: null
  watches.check_query: true
  watches.name: null
  watches.query: null
  watches.queries: null

# Metrics, recorded series, alerts and annotation tags.
names:
- OddmeterAnomaly
- OddmeterDown
- OddmeterFeatureNoData
- OddmeterFleetAnomaly
- OddmeterGrafanaFailing
- OddmeterReloadFailed
- OddmeterRestarting
- OddmeterSeriesCapReached
- OddmeterShardLost
- OddmeterStateNotSaved
- OddmeterTrainingFailing
- OddmeterWatchNoData
- OddmeterWatchStalled
- OddmeterWatchUntrained
- OddmeterWritesDropped
- oddmeter:anomalous:score
- oddmeter:episode
- oddmeter:incident
- oddmeter:new-normal
- oddmeter:scored_series:count
- oddmeter:series-
- oddmeter_absent
- oddmeter_build_info
- oddmeter_config_last_reload_successful
- oddmeter_contribution
- oddmeter_detector_score
- oddmeter_expected
- oddmeter_grafana_errors_total
- oddmeter_lower
- oddmeter_remote_write_samples_dropped_total
- oddmeter_remote_write_samples_pending
- oddmeter_remote_write_samples_sent_total
- oddmeter_score
- oddmeter_shape_info
- oddmeter_shard_index
- oddmeter_shards
- oddmeter_upper
- oddmeter_value
- oddmeter_watch_duration_seconds
- oddmeter_watch_errors_total
- oddmeter_watch_feature_absent
- oddmeter_watch_info
- oddmeter_watch_last_success_timestamp_seconds
- oddmeter_watch_model_age_seconds
- oddmeter_watch_partitions
- oddmeter_watch_samples_read_total
- oddmeter_watch_series
- oddmeter_watch_start_timestamp_seconds
- oddmeter_watch_state
- oddmeter_watch_step_seconds
- oddmeter_watch_training_failures

chart_values:
  helm/oddmeter/values.yaml: |
    config:
    shards: 1
    secrets: []
    image:
      repository: oddmeter
      tag: ""
      pullPolicy: IfNotPresent
    imagePullSecrets: []
    resources:
      requests: {cpu: 250m, memory: 1Gi}
      limits: {memory: 3Gi}
    persistence:
      enabled: true
      size: 10Gi
      storageClass: ""
    serviceMonitor:
      enabled: false
      labels: {}
      interval: 30s
      scrapeTimeout: 25s
      scores:
      relabelings: []
      metricRelabelings: []
    prometheusRule:
      enabled: false
      labels: {}
      grafanaUrl: ""
    dashboards:
      enabled: false
      labels: {grafana_dashboard: "1"}
      annotations: {}
      namespace: ""
    podSecurityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      fsGroup: 65532
      fsGroupChangePolicy: OnRootMismatch
      seccompProfile: {type: RuntimeDefault}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    serviceAccountName: ""
    fullnameOverride: ""
    podAnnotations: {}
    podLabels: {}
    priorityClassName: ""
    nodeSelector: {}
    tolerations: []
    affinity: {}
    topologySpreadConstraints: []
    extraVolumes: []
    extraVolumeMounts: []
  helm/oddmeter/ci/operator-values.yaml: |
    shards: 2
    secrets: [prometheus-token]
    config:
      prometheus:
        url: http://prometheus-operated.monitoring:9090
        authorization: {credentials_file: /etc/oddmeter/secrets/prometheus-token/token}
      watches:
        - name: traffic
          query: sum by (service) (rate(http_requests_total{$partition}[5m]))
          partition: {by: service, count: 8}
          alert: {for: 7m, severity: critical, labels: {team: shop}}
    serviceMonitor: {enabled: true, labels: {release: monitoring}}
    prometheusRule: {enabled: true, labels: {release: monitoring}, grafanaUrl: "https://grafana.example.com"}
    dashboards: {enabled: true, annotations: {grafana_folder: oddmeter}}
  helm/oddmeter/ci/placement-values.yaml: |
    fullnameOverride: anomalies
    image: {repository: registry.example.com/oddmeter, tag: "1.0", pullPolicy: Always}
    imagePullSecrets: [{name: registry}]
    persistence: {enabled: false}
    serviceAccountName: reader
    podAnnotations: {note: "{{ stays }}"}
    podLabels: {team: sre}
    priorityClassName: system-cluster-critical
    nodeSelector: {pool: monitoring}
    tolerations: [{key: dedicated, operator: Exists}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
    topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {team: sre}}}
    extraVolumes: [{name: authority, configMap: {name: authority}}]
    extraVolumeMounts: [{name: authority, mountPath: /etc/authority}]
