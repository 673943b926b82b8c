apiVersion: v2
name: oddmeter
description: Anomaly scores worth paging on, for Prometheus and Grafana
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
keywords: [anomaly-detection, prometheus, grafana]
