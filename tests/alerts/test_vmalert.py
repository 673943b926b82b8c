"""The rules on a real vmalert, whose rules do not see what the rules before them have just recorded."""

import re
import time
from urllib.parse import quote_plus

import numpy as np

from tests.alerts.promtool import rules
from tests.support.backends import VictoriaMetrics
from tests.support.processes import Service, free_port


class Vmalert(Service):
    ready_path = "/health"

    def __init__(self, directory, datasource, sink):
        port = free_port()
        flags = [f"-datasource.url={datasource}", f"-remoteWrite.url={sink}", f"-notifier.url={sink}"]
        flags += ["-datasource.queryStep=5m", "-external.url=http://127.0.0.1"]
        command = ["vmalert", "-rule=rules.yml", f"-httpListenAddr=127.0.0.1:{port}", *flags]
        super().__init__(command, directory, port)

    def firing(self):
        alerts = self.get("/api/v1/alerts").json()["data"]["alerts"] or []
        return [each for each in alerts if each["state"] == "firing"]


def test_an_anomaly_pages_though_nothing_recorded_has_been_stored(start, fault_server, tmp_path):
    server = start(VictoriaMetrics(tmp_path / "vm"))
    times = int(time.time()) + np.arange(-120, 120, 10)
    targets = [{"job": "oddmeter", "instance": f"{host}:9740"} for host in "ab"]
    source = {"watch": "w", "pod": "db-0"}
    copies = [target | source | {"exported_instance": "db:9100"} for target in targets]
    for name, value in {"score": 2.5, "value": 9, "lower": 3, "upper": 5}.items():
        server.seed([{"__name__": f"oddmeter_{name}", **copy} for copy in copies], times, value)
    server.seed([{"__name__": "oddmeter_build_info", **target} for target in targets], times, 1)

    text = rules(tmp_path, {"step": "2s"}, arguments=["--grafana-url", "http://grafana.test"])
    # Debian's vmalert is older than keep_firing_for.
    (tmp_path / "rules.yml").write_text(re.sub(r".*keep_firing_for.*\n", "", text))
    sink = fault_server()
    vmalert = start(Vmalert(tmp_path, server.url, sink.url))

    [alert] = vmalert.until(vmalert.firing, timeout=20)
    labels = {name: value for name, value in alert["labels"].items() if value and name != "alertgroup"}
    assert labels == source | {"instance": "db:9100", "alertname": "OddmeterAnomaly", "severity": "warning"}
    said = alert["annotations"]
    assert said["summary"] == "w is anomalous instance=db:9100 pod=db-0"
    assert said["description"] == "Observed 9, expected 3 to 5. Score 2.5; above 1 is anomalous."
    assert said["dashboard_url"].endswith(quote_plus('exported_instance="db:9100",pod="db-0",watch="w",'))
