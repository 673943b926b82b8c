"""The configuration file, as typed objects. Durations are whole seconds and times are Unix seconds."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator, model_validator
from pydantic_core import PydanticCustomError

from oddmeter import promql
from oddmeter.config.calendar import Calendar
from oddmeter.config.endpoints import Endpoint, Grafana, Prometheus, RemoteWrite
from oddmeter.config.limit import Limit
from oddmeter.config.values import ConfigPath, Duration, Text
from oddmeter.config.watch import Output, Settings, TrainableWatch, Watch
from oddmeter.config.watch_parts import Alert, Incident, MinDeviation, Partition, SourceLabel
from oddmeter.config.web import Web
from oddmeter_models.options import Options

__all__ = [
    "Alert",
    "Alerting",
    "Calendar",
    "ChangeQuery",
    "Config",
    "Endpoint",
    "Grafana",
    "Incident",
    "Limit",
    "MinDeviation",
    "Output",
    "Partition",
    "Prometheus",
    "RemoteWrite",
    "Settings",
    "Storage",
    "Topology",
    "Watch",
    "Web",
]


def _checked(query: str) -> str:
    promql.check_query(promql.fill_intervals(query, step=60), missing_is_zero=True)
    return query.strip()


Query = Annotated[Text, AfterValidator(_checked)]


class Alerting(Options):
    """Which incidents page."""

    pages_per_week: float = Field(20, ge=0, allow_inf_nan=False)
    """Sets the paging threshold, or bar: this many incidents a week have lately passed it. No quota."""


class Topology(Options):
    """Who calls whom."""

    query: Query
    """A query with a series above 0 for each pair of services."""
    client: SourceLabel = "client"
    """The label that names the caller."""
    server: SourceLabel = "server"
    """The label that names the service that is called."""


class ChangeQuery(Options):
    """A kind of change."""

    name: Text
    """What a page calls it, as in `2 minutes after a deploy of search`."""
    query: Query
    """A series that is above 0 marks a change to what its labels name."""
    warm_up: Duration = 600
    """How long the changed thing may be off before it pages. A collapse, or a tenfold rise, does not wait."""


class Storage(Options):
    """What oddmeter keeps between runs."""

    path: ConfigPath = Field(Path("data"), validate_default=True)
    """The directory for models and state. One process uses it at a time."""


class Config(Options):
    """The configuration of oddmeter."""

    prometheus: Prometheus
    """The server to read from."""
    remote_write: RemoteWrite | None = None
    """Where to push scores."""
    grafana: Grafana | None = None
    """Where dashboards and annotations live."""
    storage: Storage = Field({}, validate_default=True)
    """Where models and state are kept."""
    web: Web = Web()
    """Where people find oddmeter's pages, and who may read them."""
    alerting: Alerting = Alerting()
    """How grave an incident must be to page."""
    topology: Topology | None = None
    """Who calls whom, so that a cascade is one incident, and its deepest service the first suspect."""
    changes: tuple[ChangeQuery, ...] = ()
    """Deploys and the like. A page names the change that it followed, and waits out its warm-up."""
    defaults: Settings = Settings()
    """Settings for every watch."""
    watches: tuple[TrainableWatch, ...]
    """What to score."""

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, data: Any) -> Any:
        match data:
            case {"defaults": dict(defaults), "watches": list(watches)}:
                return {**data, "watches": [_with_defaults(watch, defaults) for watch in watches]}
        return data

    @field_validator("watches")
    @classmethod
    def _names_differ(cls, watches: tuple[Watch, ...]) -> tuple[Watch, ...]:
        if not watches:
            raise ValueError("is empty; add a watch with a name and a query")
        first: dict[str, int] = {}
        for index, watch in enumerate(watches):
            # Names become directories, and some file systems ignore case.
            if first.setdefault(watch.name.lower(), index) != index:
                context = {"name": watch.name, "at": (index, "name")}
                raise PydanticCustomError("repeated", "another watch is called {name}; rename one", context)
        return watches


def _with_defaults(watch: Any, defaults: dict[str, Any]) -> Any:
    if not isinstance(watch, dict):
        return watch
    usable = Settings.model_fields.keys() - ({"join_on"} if "query" in watch else set())
    return _merge({key: value for key, value in defaults.items() if key in usable}, watch)


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    return over
