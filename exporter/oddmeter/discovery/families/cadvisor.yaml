# google/cadvisor, docs/storage/prometheus.md, for the metrics. Not confirmed there: the labels container, pod
# and image, which the kubelet adds, and Docker's name.
# kubernetes/kubernetes, pkg/kubelet/metrics/collectors/volume_stats.go, for the volumes.
name: cAdvisor and the kubelet
order: 50

# The rows of a whole pod or node have no container, nor an image. The pause container's is POD, or none.
x-cpu: &cpu
  name: container_cpu
  about: Cores that a workload uses.
  metrics: container_cpu_usage_seconds_total
  min_deviation: {absolute: 0.1, relative: 50%}
  direction: up
  alert: {enabled: false}

x-memory: &memory
  name: container_memory
  about: Bytes that a workload's largest container uses.
  metrics: container_memory_working_set_bytes
  min_deviation: {absolute: 5e7, relative: 30%}
  direction: up
  alert: {enabled: false}

x-memory-limit: &memory-limit
  name: container_memory_limit
  about: The share of its memory limit that a workload's fullest container uses. It pages before the OOM kill.
  by: [namespace]
  direction: up
  min_deviation: {absolute: 0.1}
  limit: {above: 1, within: 6h}

watches:
  - <<: *cpu
    by: [namespace]
    query: |
      sum {{ by("workload") }} ({{ workload(
        '\n  rate(container_cpu_usage_seconds_total{container!~"|POD"%s}[5m])' % (', image!=""' * has("image"))) }})
  - <<: *cpu
    by: [name]
    query: sum {{ by() }} (rate(container_cpu_usage_seconds_total{name!=""}[5m]))

  - name: container_throttling
    about: The share of periods in which a workload was held to its CPU limit.
    metrics: [container_cpu_cfs_periods_total, container_cpu_cfs_throttled_periods_total]
    by: [namespace]
    query: |
      max {{ by("workload") }} ({{ workload(
        '\n  rate(container_cpu_cfs_throttled_periods_total{container!~"|POD"}[5m])'
        ~ '\n  / rate(container_cpu_cfs_periods_total{container!~"|POD"}[5m])') }})
    direction: up
    min_deviation: {absolute: 0.2}
    alert: {enabled: false}

  - <<: *memory
    by: [namespace]
    query: |
      max {{ by("workload") }} ({{ workload('\n  container_memory_working_set_bytes{container!~"|POD"}') }})
  - <<: *memory
    by: [name]
    query: max {{ by() }} (container_memory_working_set_bytes{name!=""})

  - <<: *memory-limit
    metrics: [container_memory_working_set_bytes, kube_pod_container_resource_limits]
    query: |
      {% set each = by("pod", "container") %}
      max {{ by("workload") }} ({{ workload(
        '\n  container_memory_working_set_bytes{container!~"|POD"} / %s group_left ()' % each.replace("by", "on", 1)
        ~ '\n  max %s (kube_pod_container_resource_limits{resource="memory"} > 0)' % each) }})
  - <<: *memory-limit
    metrics: [container_memory_working_set_bytes, container_spec_memory_limit_bytes]
    query: |
      max {{ by("workload") }} ({{ workload(
        '\n  container_memory_working_set_bytes{container!~"|POD"} / (container_spec_memory_limit_bytes > 0)') }})
  - <<: *memory-limit
    metrics: [container_memory_working_set_bytes, container_spec_memory_limit_bytes]
    by: [name]
    query: max {{ by() }} (container_memory_working_set_bytes{name!=""} / (container_spec_memory_limit_bytes > 0))

  - name: volume_used
    about: The share of a persistent volume that is used. It pages a day before the volume is full.
    metrics: [kubelet_volume_stats_available_bytes, kubelet_volume_stats_capacity_bytes]
    by: [namespace, persistentvolumeclaim]
    query: |
      1 - max {{ by() }} (
        kubelet_volume_stats_available_bytes / (kubelet_volume_stats_capacity_bytes > 0))
    direction: up
    min_deviation: {absolute: 0.1}
    limit: {above: 1, within: 24h}

ignore: (container|machine|cadvisor|kubelet)_.*
