"""`oddmeter rules`, and the copies of its output that the repository and the chart carry."""

import re
import subprocess
import sys

import pytest
import yaml

from oddmeter_dashboards.generate import generated
from tests.alerts.promtool import promtool, rules
from tests.support.command import oddmeter
from tests.support.locations import ROOT


def test_generated_files_are_current():
    stale = [str(path) for path, text in generated(ROOT).items() if path.read_text() != text]
    assert not stale, "run `make generate`"


def test_promtool_finds_no_fault(tmp_path):
    (tmp_path / "rules.yml").write_text(rules(tmp_path))
    promtool(tmp_path, "check", "rules", "--lint-fatal", "rules.yml")


def test_the_rules_are_the_same_for_every_config_and_no_page_waits_for_another(tmp_path):
    watches = [{"step": "15s", "alert": {"per": "series", "for": "3m", "labels": {"team": "a"}}}]
    assert rules(tmp_path, *watches) == rules(tmp_path)
    groups = yaml.safe_load(rules(tmp_path))["groups"]
    assert max(len(group["rules"]) for group in groups) <= 20  # Mimir's limit
    for group in groups:
        read = {
            name for rule in group["rules"] for name in re.findall(r"oddmeter:[\w:]+|ALERTS", rule["expr"])
        }
        assert read.isdisjoint(rule.get("record") for rule in group["rules"])  # as vmalert needs
        assert not read or group["name"] != "oddmeter-alerts"


def test_only_two_rules_a_minute_read_every_score(tmp_path):
    groups = yaml.safe_load(rules(tmp_path))["groups"]
    reads = [
        group["interval"]
        for group in groups
        for rule in group["rules"]
        for _ in re.findall(r"\boddmeter_score\b", rule["expr"])
    ]
    assert reads == ["1m", "1m"]


def test_a_prometheus_rule_object_holds_the_same_groups(tmp_path):
    arguments = ["--format", "PrometheusRule", "--name", "odd", "--label", "release=true"]
    resource = yaml.safe_load(rules(tmp_path, arguments=arguments))
    assert resource["metadata"] == {"name": "odd", "labels": {"release": "true"}}
    assert resource["spec"] == yaml.safe_load(rules(tmp_path))


def test_links_hold_no_secret(tmp_path):
    text = rules(tmp_path, {}, grafana={"url": "https://admin:hunter2@grafana.test/{{x}}/?key=hunter2"})
    assert "https://grafana.test/%7B%7Bx%7D%7D/d/oddmeter-health?" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--grafana-url", "grafana:3000"], "https://host/path"),
        (["--label", "release"], "NAME=VALUE"),
        (["--target-label", 'a"b'], "not a label name"),
    ],
)
def test_a_bad_option_is_explained(arguments, message):
    assert message in oddmeter("rules", *arguments, status=2).stderr


def test_no_detector_library_is_loaded():
    script = (
        "import sys, oddmeter.cli as cli, oddmeter.grafana.api\n"
        "for command in ['rules'], ['grafana', 'print', 'series']: cli.main(command, standalone_mode=False)\n"
        "assert not {'torch', 'numba'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
