"""The rules as a Helm template, since a chart cannot run `oddmeter rules`. A test keeps the two equal."""

import re

from oddmeter import names
from oddmeter.config.schema import Alert, Prometheus, Watch
from oddmeter_dashboards.links import Links
from oddmeter_dashboards.rules import groups
from oddmeter_dashboards.rules.render import quote, render

_VARIABLE = re.compile(r"@(\w+)@")


def helm_template() -> str:
    variants = {"with_grafana": Links("@grafana@"), "without_grafana": Links()}
    return render(
        "helm.tpl",
        groups=groups,
        alert=Alert(),
        step=Watch.model_fields["step"].default,
        delay=Prometheus.model_fields["delay"].default,
        copy_closing=quote(groups.copy_closing("%[1]s")),
        group=_for_helm(groups.anomaly_group("-@interval@-@number@", "@interval@")),
        health={name: _for_helm(groups.health_group(links)) for name, links in variants.items()},
        anomalies={name: _for_helm(_watch_rules(links)) for name, links in variants.items()},
    )


def _watch_rules(links: Links) -> str:
    variables: tuple[str, ...] = ("name", "scores", "window", "wait", "hold")
    variables += ("labels", "overwritten", "copy_opening", "copy_closing", "merge_opening", "merge_closing")
    runbooks = {
        alert: f"@runbook@{quote(links.runbook(alert))}@end@"
        for alert in (names.ALERT_ANOMALY, names.ALERT_FLEET)
    }
    values = {variable: f"@{variable}@" for variable in variables}
    return render("anomaly.yaml", links=links, runbook=runbooks.get, **values)


def _for_helm(text: str) -> str:
    """Hides Prometheus's templates from Helm, and turns each @variable@ into a Helm action."""
    text = text.replace("{{", '{{"{{"}}')
    text = text.replace("@runbook@", "{{ with $runbook }}{{ . }}{{ else }}").replace("@end@", "{{ end }}")
    return _VARIABLE.sub(r"{{ $\1 }}", text).rstrip()
