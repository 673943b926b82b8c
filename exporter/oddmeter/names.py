"""Every metric name, label name and annotation tag that oddmeter publishes."""

WATCH = "watch"
DETECTOR = "detector"
FEATURE = "feature"
SHAPE = "shape"
PARTITION = "partition"
STATE = "state"
STAGE = "stage"
REASON = "reason"
SOURCE_METRIC = "metric"
SOURCE_KEY = "source_key"
DETECTORS = "detectors"
VERSION = "version"
PART = "part"
SERIES = "series"
EXPORTED_PREFIX = "exported_"

# For each series: the source's labels and WATCH.
SCORE = "oddmeter_score"
VALUE = "oddmeter_value"
EXPECTED = "oddmeter_expected"
LOWER = "oddmeter_lower"
UPPER = "oddmeter_upper"
DETECTOR_SCORE = "oddmeter_detector_score"
CONTRIBUTION = "oddmeter_contribution"
SHAPE_INFO = "oddmeter_shape_info"
ABSENT = "oddmeter_absent"
TIME_TO_LIMIT = "oddmeter_time_to_limit_seconds"

# For each watch: WATCH, and PARTITION where it has partitions.
WATCH_INFO = "oddmeter_watch_info"
WATCH_STATE = "oddmeter_watch_state"
WATCH_STATE_SINCE = "oddmeter_watch_state_since_timestamp_seconds"
WATCH_STEP = "oddmeter_watch_step_seconds"
WATCH_PARTITIONS = "oddmeter_watch_partitions"
WATCH_STARTED = "oddmeter_watch_start_timestamp_seconds"
WATCH_LAST_SUCCESS = "oddmeter_watch_last_success_timestamp_seconds"
WATCH_SERIES = "oddmeter_watch_series"
WATCH_FEATURE_ABSENT = "oddmeter_watch_feature_absent"
WATCH_ERRORS = "oddmeter_watch_errors_total"
WATCH_DURATION = "oddmeter_watch_duration_seconds"
WATCH_MODEL_AGE = "oddmeter_watch_model_age_seconds"
WATCH_TRAINING_FAILURES = "oddmeter_watch_training_failures"
WATCH_SAMPLES_READ = "oddmeter_watch_samples_read_total"

WATCH_STATES = ("starting", "training", "scoring", "blind", "no_data", "failing")
SERIES_STATES = ("scored", "young", "warming", "absent", "blind", "refused")
STAGES = ("query", "score", "train", "save")

# For the process.
BUILD_INFO = "oddmeter_build_info"
SHARD_INDEX = "oddmeter_shard_index"
SHARD_COUNT = "oddmeter_shards"
RELOAD_SUCCESSFUL = "oddmeter_config_last_reload_successful"
WRITE_SENT = "oddmeter_remote_write_samples_sent_total"
WRITE_DROPPED = "oddmeter_remote_write_samples_dropped_total"
WRITE_UNCONFIRMED = "oddmeter_remote_write_samples_unconfirmed_total"
WRITE_PENDING = "oddmeter_remote_write_samples_pending"
GRAFANA_ERRORS = "oddmeter_grafana_errors_total"

DROP_REASONS = ("queue_full", "unreachable", "server_error", "client_error", "rejected", "too_old")

# Incidents.
BAR = "oddmeter_bar_gravity"
BAR_RAISED_BY = "oddmeter_bar_raised_by"
INCIDENTS_PER_WEEK = "oddmeter_incidents_per_week"
INCIDENTS_OPEN = "oddmeter_incidents_open"
INCIDENTS_FAILING = "oddmeter_incidents_failing"
SHARD_GATHERING = "oddmeter_shard_gathering"

INCIDENT_PARTS = ("pager", "shards", "topology", "changes")

# What the rules turn into alerts.
INCIDENT_ALERT = "oddmeter_incident_alert"
SERIES_ALERT = "oddmeter_series_alert"
ALERT_INFO = "oddmeter_alert_info"
ALERT_LOOKBACK = 600  # seconds for which the rules bridge their absence

INCIDENT = "incident"
PAGE_NUMBER = "page_number"
SEVERITY = "severity"
ALERT_NUMBER = "oddmeter_alert"
COPY = "oddmeter_copy"  # tells shards and routes apart
TARGET_LABELS = ("instance", "job", "pod", "replica")  # a scrape may add them, so the rules drop them
CARRIED_PREFIX = "oddmeter_"  # before an alert's own labels of those names, which the rules put back

# Made by the Prometheus rules.
ANOMALOUS = "oddmeter:anomalous:score"
ANOMALOUS_COPIES = "oddmeter:anomalous_copies:score"
SCORED_SERIES = "oddmeter:scored_series:count"
ALERT_INCIDENT = "OddmeterIncident"
ALERT_ANOMALY = "OddmeterAnomaly"

TAG_INCIDENT = "oddmeter:incident"
TAG_NEW_NORMAL = "oddmeter:new-normal"
TAG_EPISODE = "oddmeter:episode"
TAG_SERIES = "oddmeter:series-"  # and a hash, by which an episode is found again
