"""The documents that Prometheus, the Prometheus Operator and Alertmanager take."""

import textwrap
from collections.abc import Mapping, Sequence

from oddmeter_dashboards.rules.render import render

# `kubectl apply` keeps a copy of each object in an annotation, which holds 256 KiB.
GROUPS_PER_OBJECT = 4


def rule_file(groups: Sequence[str]) -> str:
    return "groups:\n" + textwrap.indent("".join(groups), "  ")


def prometheus_rules(groups: Sequence[str], name: str, labels: Mapping[str, str]) -> str:
    """As many PrometheusRule objects as it takes."""
    specs = [
        rule_file(groups[at : at + GROUPS_PER_OBJECT]) for at in range(0, len(groups), GROUPS_PER_OBJECT)
    ]
    return render("prometheusrule.yaml", specs=specs, name=name, labels=labels)


def inhibit_rules() -> str:
    return render("inhibit.yaml")
