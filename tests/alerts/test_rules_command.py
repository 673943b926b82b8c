"""`oddmeter rules`, and the copies of its output that the repository and the chart carry."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from oddmeter_dashboards.generate import generated
from tests.alerts.promtool import promtool, rules
from tests.support.command import oddmeter
from tests.support.locations import ROOT, tool

WATCHES = [
    {"name": "plain"},
    {"name": "fast", "step": "15s", "alert": {"for": "1.5m", "labels": {"team": "a", "watch": "x"}}},
    {"name": "123", "step": "1h30m", "alert": {"for": "0s", "keep_firing_for": "0s", "severity": "page"}},
    {
        "name": "odd",
        "alert": {"labels": {"on": '{{ "x }} <é>', "severity": "s"}, "runbook_url": "r/{{ $x }}"},
    },
    {"name": "off", "alert": {"enabled": False}},
    *({"name": f"more{number}"} for number in range(4)),
]


def test_generated_files_are_current():
    stale = [str(path) for path, text in generated(ROOT).items() if path.read_text() != text]
    assert not stale, "run `make generate`"


@pytest.mark.parametrize("watches", [WATCHES, []], ids=["config", "generic"])
def test_promtool_finds_no_fault(tmp_path, watches):
    (tmp_path / "rules.yml").write_text(rules(tmp_path, *watches))
    promtool(tmp_path, "check", "rules", "--lint-fatal", "rules.yml")


def test_prometheus_rule_objects_hold_the_same_groups_and_fit_kubectl_apply(tmp_path):
    watches = [{"name": f"w{number}"} for number in range(25)]
    arguments = ["--format", "PrometheusRule", "--name", "odd", "--label", "release=true"]
    objects = list(yaml.load_all(rules(tmp_path, *watches, arguments=arguments), yaml.CSafeLoader))
    assert [each["metadata"] for each in objects] == [
        {"name": name, "labels": {"release": "true"}} for name in ("odd", "odd-2")
    ]
    assert all(each["kind"] == "PrometheusRule" and len(json.dumps(each)) < 2**18 for each in objects)
    groups = [group for each in objects for group in each["spec"]["groups"]]
    assert groups == yaml.load(rules(tmp_path, *watches), yaml.CSafeLoader)["groups"]


def test_300_watches_are_within_mimirs_limits(tmp_path):
    watches = [
        {"name": f"w{n}", "step": f"{15 << n % 4}s", "alert": {"runbook_url": str(n)}} for n in range(300)
    ]
    groups = yaml.load(rules(tmp_path, *watches), yaml.CSafeLoader)["groups"]
    assert len({group["name"] for group in groups}) == len(groups) <= 70
    assert max(len(group["rules"]) for group in groups) <= 20
    alerts = [rule for group in groups for rule in group["rules"] if rule.get("alert") == "OddmeterAnomaly"]
    assert sorted(rule["labels"]["watch"] for rule in alerts) == sorted(watch["name"] for watch in watches)


def test_links_hold_no_secret(tmp_path):
    text = rules(tmp_path, {}, grafana={"url": "https://admin:hunter2@grafana.test/{{x}}/?key=hunter2"})
    assert "https://grafana.test/%7B%7Bx%7D%7D/d/oddmeter-series?" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    "sections",
    [
        {},
        {
            "prometheus": {"url": "http://127.0.0.1:9090", "delay": "4m"},
            "grafana": {"url": "https://admin:hunter2@grafana.test/ops/"},
            "remote_write": {"url": "http://127.0.0.1:9090", "external_labels": {"replica": "a", "dc": "x"}},
            "defaults": {"step": "2m", "alert": {"enabled": True, "for": "5m", "labels": {"tier": "1"}}},
        },
    ],
    ids=["bare", "defaults"],
)
def test_helm_renders_the_same_rules(tmp_path, sections):
    printed = yaml.load(rules(tmp_path, *WATCHES, **sections), yaml.CSafeLoader)["groups"]
    templates = tmp_path / "chart/templates"
    templates.mkdir(parents=True)
    shutil.copy(ROOT / "helm/oddmeter/templates/_rules.tpl", templates)
    (templates.parent / "Chart.yaml").write_text("{apiVersion: v2, name: rules, version: 1.0.0}")
    (templates / "rules.yaml").write_text(
        'groups: {{ include "oddmeter.ruleGroups" (dict "config" .Values) | fromYamlArray | toJson }}'
    )
    command = [tool("helm"), "template", templates.parent, "--values", tmp_path / "oddmeter.yml"]
    rendered = subprocess.run(command, capture_output=True, text=True)
    assert rendered.returncode == 0, rendered.stderr
    assert yaml.load(rendered.stdout, yaml.CSafeLoader)["groups"] == printed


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
