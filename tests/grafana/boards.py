"""The committed dashboards, and their queries as Grafana would send them."""

import json
import re

from tests.support.locations import ROOT

BOARDS = {
    path.stem: json.loads(path.read_text())
    for path in sorted((ROOT / "dashboards/generated/dashboards").glob("*.json"))
}
VARIABLE = re.compile(r"\$\{([a-zA-Z_][\w.]*)(?::\w+)?\}|\$([a-zA-Z_]\w*)")


def run_panel(prometheus, panel, end, span=3600, step=30, **variables):
    """{legend: [(labels, {time: value})]}"""
    step = max(step, span // panel.get("maxDataPoints", span))
    durations = {"__range": span, "__interval": step, "__rate_interval": 4 * step}
    values = {**{name: f"{seconds}s" for name, seconds in durations.items()}, **variables}
    results = {}
    for target in panel["targets"]:
        query = VARIABLE.sub(lambda found: values[found[1] or found[2]], target["expr"])
        if target["instant"]:
            found = [(labels, {end: value}) for labels, value in prometheus.query(query, end)]
        else:
            found = prometheus.query_range(query, end - span, end, step)
        results[target["legendFormat"]] = found
    return results


def options(prometheus, board, name, end, **variables):
    """The choices of a query_result() variable. Grafana spells each series with no escapes."""
    [variable] = (each for each in BOARDS[board]["templating"]["list"] if each["name"] == name)
    values = {"__range": "1h", **variables}
    query = VARIABLE.sub(lambda found: values[found[1] or found[2]], variable["query"])
    lines = [
        "{" + ",".join(f'{label}="{text}"' for label, text in labels.items()) + f"}} {value} {end * 1000}"
        for labels, value in prometheus.query(query.removeprefix("query_result"), end)
    ]
    return [found[1] for line in lines if (found := re.search(variable["regex"][1:-1], line))]


def panel(board, title, kind=None):
    [found] = (
        each for each in BOARDS[board]["panels"] if each["title"] == title and kind in (None, each["type"])
    )
    return found
