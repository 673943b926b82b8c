"""All that the manual of 0.1.0 showed still works, or has its step in the changelog."""

import json
import re
import shlex
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from oddmeter import names
from oddmeter.cli import main
from oddmeter.config.generate import SCHEMA
from oddmeter.config.load import parse_config
from tests.alerts.promtool import rules
from tests.backtest.making import QUICK, STEP, traffic, write_csv
from tests.grafana.fake import TOKEN, FakeGrafana
from tests.kubernetes.test_chart import render
from tests.support.command import write_config
from tests.support.manual import text_of

OLD = yaml.safe_load(Path(__file__).with_name("manual-0.1.0.yaml").read_text())
STEPS = "".join(re.findall(r"(?s)### Upgrading\n(.*?)\n##", text_of("CHANGELOG.md")))


def has_step(name):
    return f"`{name}`" in STEPS


def keys_of(schema):
    """{dotted path: default} of every key in a JSON Schema."""

    def walk(node, prefix):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        if kind := node.get("properties", {}).get("type", {}).get("const"):
            prefix += f"{kind}."
        for name, child in node.get("properties", {}).items():
            inner = dict(walk(child, f"{prefix}{name}."))
            yield from (inner or {prefix + name: child.get("default")}).items()
        for child in (*node.get("anyOf", ()), *node.get("oneOf", ()), node.get("items")):
            if child:
                yield from walk(child, prefix)

    return dict(walk(schema, ""))


def command_named(words):
    """And the words that are left."""
    command, words = main, words[1:]
    while words and hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    return command, words


@pytest.mark.parametrize("text", OLD["configs"].values(), ids=OLD["configs"])
def test_each_config_loads(text, tmp_path):
    rest = {"prometheus": "{url: 'http://p'}", "watches": "[{name: w, query: up}]"}
    text += "".join(f"{key}: {value}\n" for key, value in rest.items() if key not in yaml.safe_load(text))
    assert parse_config(text.encode(), tmp_path / "oddmeter.yaml").watches


def test_each_key_is_there_with_its_default():
    today = keys_of(json.loads(text_of(SCHEMA)))
    changed = [key for key, default in OLD["keys"].items() if (key, default) not in today.items()]
    assert [key for key in changed if not has_step(key.removeprefix("watches."))] == []


@pytest.mark.parametrize(("line", "flags"), OLD["flags"].items(), ids=OLD["flags"])
def test_each_flag_is_there_with_its_variable_and_choices(line, flags):
    command, _ = command_named(line.split())
    today = {
        flag: {option.envvar, *getattr(option.type, "choices", ())}
        for option in command.params
        for flag in option.opts
    }
    for flag, *rest in map(str.split, flags):
        assert set(rest) <= today[flag]


def test_each_name_is_still_in_use(tmp_path):
    today = {name for name in vars(names).values() if isinstance(name, str)}
    today |= set(re.findall(r"alert: (\w+)", rules(tmp_path)))
    assert [name for name in OLD["names"] if name not in today and not has_step(name)] == []


@pytest.mark.parametrize("text", OLD["chart_values"].values(), ids=OLD["chart_values"])
def test_the_chart_takes_the_old_values(text):
    assert "StatefulSet" in {kind for kind, _ in render(**yaml.safe_load(text))}


def test_each_command_runs(prometheus, fault_server, unique, tmp_path, monkeypatch):
    """But for `run`, which would not end: its line is parsed."""
    monkeypatch.chdir(tmp_path)
    values, grafana = traffic(1, days=2), fault_server()
    grafana.behaviour = FakeGrafana()
    times = int(time.time()) - STEP * np.arange(values.size, 0, -1)
    prometheus.seed([{"__name__": unique, "service": "checkout"}], times, values)
    write_csv(tmp_path / "in.csv", {"a": traffic(1, days=13)[0]})
    config = {
        "prometheus": {"url": prometheus.url},
        "grafana": {"url": grafana.url, "token": TOKEN},
        "watches": [{"name": "checkout", "query": unique}],
    }
    write_config(tmp_path / "oddmeter.yaml", config)
    write_config(tmp_path / "access.yaml", {"headers": {"X-Scope-OrgID": "shop"}})

    for line in OLD["commands"]:
        line = line.replace("http://prometheus:9090", prometheus.url).replace(
            "http://localhost:3000", grafana.url
        )
        line = re.sub(r"http_requests_total|node_load1", unique, line).replace("[5m]", "[15m]")
        words = shlex.split(line.partition(" > ")[0])
        command, arguments = command_named(words)
        if command.name == "run":
            assert command.make_context("run", arguments).params["config"].name == "oddmeter.yaml"
            continue
        quick = [*QUICK, "--step", "5m"] if command.name == "backtest" else []
        result = CliRunner().invoke(
            main, words[1:] + quick, env={"GRAFANA_TOKEN": TOKEN}, catch_exceptions=False
        )
        assert (result.exit_code, bool(result.output)) == (0, True), f"{line}\n{result.output}"
