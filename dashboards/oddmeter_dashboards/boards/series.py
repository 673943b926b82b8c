"""One series: its value inside its band, its score, and what the score is made of."""

from grafana_foundation_sdk.builders import common, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard, QueryVariable
from grafana_foundation_sdk.models.common import GraphThresholdsStyleMode, StackingMode
from grafana_foundation_sdk.models.dashboard import VariableRefresh, VariableSort

from oddmeter import names
from oddmeter.names import DETECTOR, FEATURE
from oddmeter_dashboards.boards.common import DATASOURCE, WATCHED, board, ignoring
from oddmeter_dashboards.boards.panels import Queries, lines, red_from, settings

MOST_FEATURES = 8
MOST_CHOICES = 200

# query_result() escapes nothing, so a value with a quote, backslash or line break would change the queries.
_INTACT_MATCHERS = r'/^\{((?:\w+="[^"\\\n]*",? ?)+)\} \S+ \S+$/'
_BAND_COLOUR = {"mode": "fixed", "fixedColor": "blue"}


def _matching(metric: str) -> str:
    return f"{metric}{{{WATCHED}, ${{series:raw}}}}"


def _highest(metric: str) -> str:
    return f"max_over_time({_matching(metric)}[$__range] @ end())"


def _chosen(series: str) -> str:
    """Only the worst of the matching series is drawn, however many match."""
    return f"{series} and {ignoring(FEATURE, DETECTOR)} topk(1, {_highest(names.SCORE)})"


def _latest(metric: str) -> str:
    return f"(last_over_time({_matching(metric)}[$__interval]) or {ignoring()} {_matching(metric)})"


def _peak(metric: str) -> str:
    """The highest value in each step of the plot, so that zooming out hides no spike."""
    return f"(max_over_time({_matching(metric)}[$__interval]) or {ignoring()} {_matching(metric)})"


def _blamed(metric: str, count: int) -> str:
    """Of a joint score's features, those that added most to it. A single query has none to leave out."""
    parts = f"{_matching(names.CONTRIBUTION)} * {ignoring(FEATURE)} group_left {_matching(names.SCORE)}"
    blame = _chosen(f"max_over_time(({parts})[$__range:$__interval] @ end())")
    blameless = f"{blame} unless {ignoring()} topk({count}, {blame})"
    return f"({_chosen(_latest(metric))}) unless {ignoring()} ({blameless})"


def _value_panel() -> timeseries.Panel:
    queries = {
        "value {{feature}}": _blamed(names.VALUE, 1),
        "expected {{feature}}": _blamed(names.EXPECTED, 1),
        "lower": _chosen(_latest(names.LOWER)),
        "upper": _chosen(_latest(names.UPPER)),
    }
    edge = {"color": _BAND_COLOUR, "custom.lineWidth": 1, "custom.showPoints": "never"}
    dashed = {"custom.lineStyle": {"fill": "dash", "dash": [6, 6]}, "custom.showPoints": "never"}
    return (
        lines(
            "Value and expected range",
            "A value outside the band is anomalous. A joined watch shows the feature most to blame. "
            "A large watch writes these only every few minutes while the score is low. "
            f"To mark an incident, drag with Ctrl held, and tag it {names.TAG_INCIDENT} and watch=NAME.",
            queries,
            width=24,
        )
        .height(12)
        .override_by_regexp("/^value.*/", settings({"custom.lineWidth": 2}))
        .override_by_regexp("/^expected.*/", settings(dashed))
        .override_by_name("lower", settings(edge))
        .override_by_name("upper", settings(edge | {"custom.fillBelowTo": "lower", "custom.fillOpacity": 15}))
    )


def _score_panel(title: str, description: str, queries: Queries) -> timeseries.Panel:
    limit = common.GraphThresholdsStyleConfig().mode(GraphThresholdsStyleMode.DASHED)
    panel = lines(title, description, queries, width=24).height(7)
    return panel.min(0).axis_soft_max(1.2).thresholds(red_from(1)).thresholds_style(limit)


def _series_variable() -> QueryVariable:
    """Label matchers. With one series chosen, no panel's cost depends on the size of the watch."""
    worst = f"sort_desc(topk({MOST_CHOICES}, max_over_time({names.SCORE}{{{WATCHED}}}[$__range])))"
    return (
        QueryVariable("series")
        .label("Series")
        .description('The worst come first. You may also type label matchers, such as service="checkout".')
        .datasource(DATASOURCE)
        .query(f"query_result({worst})")
        .regex(_INTACT_MATCHERS)
        .sort(VariableSort.DISABLED)
        .refresh(VariableRefresh.ON_DASHBOARD_LOAD)  # refreshing later would drop a series that a link chose
    )


def build() -> Dashboard:
    panels = [
        _value_panel(),
        _score_panel("Score", "Above 1 is anomalous.", {"": _chosen(_peak(names.SCORE))}),
        _score_panel(
            "Score by detector",
            "Empty if the watch has one detector.",
            {"{{detector}}": _chosen(_peak(names.DETECTOR_SCORE))},
        ),
        lines(
            "Contribution by feature",
            "Each feature's share of a joint score. Empty if the watch has one query.",
            {"{{feature}}": _blamed(names.CONTRIBUTION, MOST_FEATURES)},
            unit="percentunit",
            width=24,
        )
        .stacking(common.StackingConfig().mode(StackingMode.NORMAL))
        .fill_opacity(60),
        lines(
            "Time to limit",
            "Empty if the watch has no limit, and while the series is not heading for it.",
            {"": f"({_chosen(_latest(names.TIME_TO_LIMIT))}) < Inf"},
            unit="s",
            width=24,
        )
        .span_nulls(False)
        .min(0),
    ]
    description = "One series inside its expected range, and why it scored as it did."
    return board("series", "Series", description, "6h", panels).with_variable(_series_variable())
