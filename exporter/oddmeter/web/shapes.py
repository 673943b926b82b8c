"""What the API answers, as docs/web.md lists it. Times are Unix seconds, and an unknown number is null."""

from typing import Literal

import msgspec
from msgspec import Struct

from oddmeter_models.base.block import Floats

Labels = dict[str, str]


class Link(Struct):
    name: str
    url: str


class Heading(Struct):
    kind: Literal["live", "backtest", "explain"]
    subject: str  # what was looked at
    origin: str  # where its points came from
    timezone: str
    headline: str
    text: list[str]
    figures: dict[str, str] = {}
    notes: list[str] = []


class Mark(Struct):
    """An incident on the timeline."""

    id: str
    opened: int
    gravity: float
    pages: int


class Overview(Struct):
    heading: Heading
    version: str
    start: int
    end: int
    views: list[str]
    problems: int
    open: int  # incidents
    paging: int  # those of them that have paged
    marks: list[Mark]


class IncidentRow(Struct):
    id: str
    summary: str
    onset: int
    opened: int
    ended: int | None
    pages: int
    gravity: float
    series_count: int
    labels: Labels  # if it has one series, those that the summary leaves out


class Incidents(Struct):
    total: int
    open: int
    paged: int
    paged_or_open: int
    matching: int
    incidents: list[IncidentRow]  # the open ones, and then the newest


class EpisodeRow(Struct):
    onset: int
    first: int
    end: int  # of its last anomalous point
    is_open: bool
    is_blip: bool
    score: float
    reading: str  # why it alarmed
    outcome: str  # why it paged, or did not
    pages: int
    incident: str | None
    blame: dict[str, float]
    limit: float | None


class ChangeRow(Struct):
    time: int
    text: str


class Member(Struct):
    """A series of an incident."""

    id: str
    watch: str
    labels: Labels
    is_evidence: bool  # it cannot page
    rank: int  # 0 is the most telling
    episodes: list[EpisodeRow]  # the most telling first
    links: list[Link]


class SuspectRow(Struct):
    name: str
    reason: str
    series: str | None


class PageRow(Struct):
    time: int
    severity: str
    summary: str
    description: str


class IncidentDetail(Struct):
    incident: IncidentRow
    outcome: str
    start: int  # of the range worth drawing
    end: int
    step: int  # the longest of its series
    suspects: list[SuspectRow]
    series: list[Member]  # in order of onset
    changes: list[ChangeRow]
    pages: list[PageRow]
    links: list[Link]


class SeriesRow(Struct):
    id: str
    watch: str
    labels: Labels
    score: float | None  # live, the newest; otherwise the highest
    shape: int | None = None  # its ROCKA cluster
    episodes: int = 0


class Found(Struct):
    total: int
    matching: int
    series: list[SeriesRow]  # the highest score first
    notes: list[str] = []


class Entry(Struct):
    series: SeriesRow
    peers: list[SeriesRow] = []
    same_shape: list[SeriesRow] = []


class SeriesDetail(Struct):
    entry: Entry
    start: int
    end: int
    step: int
    features: list[str]  # that its points have
    episode_count: int
    episodes: list[EpisodeRow]  # the newest first
    changes: list[ChangeRow]
    queries: dict[str, str]
    links: list[Link]


class Feature(Struct):
    name: str
    unit: str
    value: Floats  # [time], as are the rest
    expected: Floats
    lower: Floats
    upper: Floats


class Points(Struct):
    start: int
    step: int
    features: list[Feature]
    score: Floats  # [time]
    detectors: dict[str, Floats] = {}
    known: list[tuple[int, int]] = []  # incidents that the user has named
    note: str | None = None


class Option(Struct):
    value: str  # empty for the present setting
    text: str
    yaml: dict[str, str] = {}  # the keys that it rewrites


class TuningMenu(Struct):
    preamble: str  # YAML
    watches: dict[str, int]  # their lasting episodes, the noisiest first
    watch: str  # that the rest is about
    yaml: dict[str, str]  # each key's lines
    options: dict[str, list[Option]]  # by parameter
    limits: dict[str, str]  # what cannot be tried, and why


class Tally(Struct):
    count: int
    incidents: list[str]  # the ids of the gravest


class NewIncident(Struct):
    """What would have been an incident, by its gravest series."""

    series: str
    summary: str
    onset: int
    ended: int


class NewIncidents(Struct):
    count: int
    incidents: list[NewIncident]  # the gravest


class Noise(Struct):
    id: str
    watch: str
    labels: Labels
    pages: int
    episodes: int


class Outcome(Struct):
    pages: int
    pages_before: int
    is_reached: bool
    verdict: str
    bar: float
    kept: Tally
    lost: Tally
    gained: Tally
    new: NewIncidents
    noise: list[Noise]


class Query(Struct):
    name: str
    query: str
    url: str | None  # that runs it


class Problem(Struct):
    title: str
    cause: str
    fix: str
    watches: list[str] = []
    queries: list[Query] = []
    series: list[SeriesRow] = []
    series_count: int = 0
    is_fault: bool = True  # or else only worth knowing


class WatchRow(Struct):
    name: str
    partition: int | None
    shard: int
    state: str
    series: dict[str, int]
    last_success: float | None
    trained_at: float | None
    queries: list[Query]


class Health(Struct):
    problems: list[Problem]
    watches: list[WatchRow]
    facts: dict[str, str] = {}


encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode
