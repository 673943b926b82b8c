"""Rule groups, the same for every config. Each is the YAML text of one list item, with its comments."""

from collections.abc import Sequence
from dataclasses import dataclass

from oddmeter import names
from oddmeter.config.durations import format_duration
from oddmeter_dashboards.links import Links
from oddmeter_dashboards.rules.render import render


@dataclass(frozen=True)
class Copies:
    """More labels that tell copies of one series apart."""

    targets: Sequence[str] = ()  # a scrape adds them, but a source may have them too
    replicas: Sequence[str] = ()  # they are never a source's


USUAL_COPIES = Copies()


def rule_groups(links: Links, copies: Copies = USUAL_COPIES) -> list[str]:
    carried = {label: names.EXPORTED_PREFIX + label for label in copies.targets}
    carried |= {label: names.CARRIED_PREFIX + label for label in names.TARGET_LABELS}
    replicas = sorted(set(copies.replicas))
    lookback = format_duration(names.ALERT_LOOKBACK)
    targets = list(dict.fromkeys(["instance", "pod", "job", *copies.targets]))
    return [
        render("alerts.yaml", links=links, carried=carried, replicas=replicas, lookback=lookback),
        render("health.yaml", links=links),
        render("scores.yaml", replicas=replicas),
        render("anomalous.yaml", target_labels=targets, replicas=replicas),
    ]
