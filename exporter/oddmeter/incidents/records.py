"""What is remembered: episodes, changes and incidents, as plain data. Times are Unix seconds."""

from typing import NamedTuple

from msgspec import Struct

from oddmeter import names


class EpisodeId(NamedTuple):
    watch: str
    key: int
    first: int
    is_limit: bool


class Episode(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One series' run of anomalous points, as it stood at the time `seen`."""

    watch: str
    key: int
    labels: dict[str, str]
    step: int
    among: int  # the series that were scored beside it
    onset: int  # an estimate of when the fault began
    first: int  # the first anomalous point
    last: int
    fired: int | None = None  # when it had outlasted its watch's wait; a blip never does
    ended: int | None = None  # when it had been normal for its watch's hold
    side: int  # 1 above what was expected, -1 below
    size: float  # about the logarithm of the factor by which it was off, at its worst
    value: float  # at its worst, as are the next two
    expected: float
    score: float
    blame: dict[str, float] = {}  # a joined watch's features, by their share of it all
    seconds_left: float | None = None  # if it is about a limit, which is then `expected`
    is_lost: bool = False  # it ended only as its shard fell silent, where it may be going on
    is_muted: bool = False  # an anomaly of a watch that alerts on its limit alone

    @property
    def id(self) -> EpisodeId:
        return EpisodeId(self.watch, self.key, self.first, self.is_limit)

    @property
    def is_limit(self) -> bool:
        return self.seconds_left is not None

    @property
    def watched_labels(self) -> dict[str, str]:
        """A label of the series' own that is called `watch` makes way, as it does in the metrics."""
        own = (
            {names.EXPORTED_PREFIX + names.WATCH: self.labels[names.WATCH]}
            if names.WATCH in self.labels
            else {}
        )
        return self.labels | own | {names.WATCH: self.watch}

    @property
    def seen(self) -> int:
        return self.ended or self.last

    def is_anomalous_at(self, now: int) -> bool:
        """Watches have different steps, so a point stands until the next is overdue."""
        return self.ended is None and now < self.last + 2 * self.step


class Change(Struct, frozen=True):
    name: str  # such as `deploy`
    labels: dict[str, str]
    time: int
    warm_up: int = 0  # seconds


class NamedSuspect(Struct, frozen=True):
    name: str
    labels: dict[str, str]  # of its most telling series, with `watch`
    reason: str


class Notice(Struct, frozen=True):
    """What a notification says."""

    summary: str
    description: str
    onset: int
    series: list[dict[str, str]]  # the labels, with `watch`, of those that it names
    suspects: list[NamedSuspect]


class Route(Struct, frozen=True):
    """What Alertmanager routes by."""

    severity: str
    labels: dict[str, str]
    runbook_url: str | None = None


class Page(Struct, frozen=True):
    time: int
    routes: list[Route]  # one for each set of `alert.labels` that it wakes, the most urgent first
    notice: Notice  # as it stood at `time`
    gravity: float
    bar: float

    @property
    def severity(self) -> str:
        return self.routes[0].severity


class Incident(Struct, kw_only=True):
    """Episodes that belong together. It is only a candidate until one that may page has fired."""

    id: str
    members: list[EpisodeId]
    opened: int | None = None
    ended: int | None = None
    gravity: float = 0.0  # at its peak
    pages: list[Page] = []
    merged: list[str] = []  # the ids of opened incidents that turned out to be this one
    grew: int = 0  # when it last became graver; it is unfolding until it has stopped for a while
    known: tuple[float, float] = (0.0, 0.0)  # the breadth and depth that the last page stands for
