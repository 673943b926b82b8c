"""What every dashboard has: variables, links to the others, and annotations."""

from collections.abc import Iterable

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import DataSourceRef

from oddmeter import names
from oddmeter.promql import METADATA_LABELS
from oddmeter_dashboards.links import uid

DATASOURCE = DataSourceRef("prometheus", "${datasource}")
WATCHED = f'{names.WATCH}=~"${names.WATCH}"'
MOST_LINES = 20  # of a plot: more show more series, and fewer stay readable

_TAG = "oddmeter"
_GRAFANA = DataSourceRef("grafana", "-- Grafana --")
_ANNOTATIONS = (
    ("Incidents", names.TAG_INCIDENT, "red", True),
    ("New normals", names.TAG_NEW_NORMAL, "green", True),
    ("Episodes", names.TAG_EPISODE, "orange", False),
)


def ignoring(*labels: str) -> str:
    """Prometheus 3 may give a series a type and a unit, which most functions then drop."""
    return f"ignoring ({', '.join([*labels, *METADATA_LABELS])})"


def board(
    name: str, title: str, description: str, span: str, panels: Iterable[Builder[model.Panel]]
) -> dashboard.Dashboard:
    built = (
        dashboard.Dashboard(f"oddmeter / {title}")
        .uid(uid(name))
        .description(description)
        .tags([_TAG])
        .time(f"now-{span}", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(_datasource_variable())
        .with_variable(_watch_variable())
        .link(_sibling_links())
    )
    for label, tag, colour, shown in _ANNOTATIONS:
        target = dashboard.AnnotationTarget().type("tags").tags([tag]).limit(100).match_any(False)
        query = dashboard.AnnotationQuery().name(label).datasource(_GRAFANA).icon_color(colour)
        query.placement(None)  # type: ignore[arg-type]  # the SDK's default hides the switch in a menu
        built.annotation(query.enable(shown).hide(False).target(target))  # type: ignore[arg-type]
    for number, panel in enumerate(panels, start=1):
        resource = panel.build()  # the builder's own object, not a copy
        resource.id_val = resource.id_val or number
        built.with_panel(panel)
    return built


def _datasource_variable() -> dashboard.DatasourceVariable:
    default = model.VariableOption(
        selected=True, text="default", value="default"
    )  # or Grafana takes the first
    return dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus").current(default)


def _watch_variable() -> dashboard.QueryVariable:
    # A failing watch has no scores, and an unscraped oddmeter no health metrics.
    # Google and Azure take no pattern for a metric's name, and so no label_values() of two metrics.
    either = " or ".join(
        f"count by ({names.WATCH}) (last_over_time({recent}))"
        for recent in (f"{names.WATCH_INFO}[$__range]", f"{names.SCORE}[20m]")
    )
    return (
        dashboard.QueryVariable(names.WATCH)
        .label("Watch")
        .datasource(DATASOURCE)
        .query(f"query_result({either})")
        .regex(f'/{names.WATCH}="([^"]+)"/')
        # Before Grafana 11.3, each later refresh would also reset the series that a link chose.
        .refresh(model.VariableRefresh.ON_DASHBOARD_LOAD)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def _sibling_links() -> dashboard.DashboardLink:
    link = dashboard.DashboardLink("oddmeter").type(model.DashboardLinkType.DASHBOARDS)
    link.placement(None)  # type: ignore[arg-type]  # the SDK's default hides links in a menu
    return link.tags([_TAG]).include_vars(True).keep_time(True)
