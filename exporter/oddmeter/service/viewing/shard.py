"""What only one shard knows: its series, their points, and its health. Any shard may ask any other."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from oddmeter.config.schema import Config, Endpoint
from oddmeter.errors import OddmeterError
from oddmeter.frame import Labels
from oddmeter.http import Session
from oddmeter.service.tasks import Task
from oddmeter.service.viewing.replay import replay
from oddmeter.sources.client import Client
from oddmeter.sources.partitions import partition_of
from oddmeter.status import Status
from oddmeter.storage.directory import Directory
from oddmeter.web.catalogue import Catalogue
from oddmeter.web.health import health_of, listing_of
from oddmeter.web.links import Links
from oddmeter.web.record import LATEST_TIME, MOST_ROWS, NotFound, SeriesId
from oddmeter.web.shapes import Entry, Found, Health, Points, encode

SIBLINGS = 15  # whose median stands in for their group's
QUERIES_AT_ONCE = 2  # on top of those of the ticks, which never wait for them
BRIEF, PATIENT = "5s", "60s"
LARGEST_REPLY = 2**27  # bytes

Time = Annotated[int, Meta(ge=0, le=LATEST_TIME)]


class Search(Struct, tag=True):
    text: str
    limit: Annotated[int, Meta(ge=0, le=MOST_ROWS)]


class Lookup(Struct, tag=True):
    series: SeriesId


class Replay(Struct, tag=True):
    series: SeriesId
    labels: dict[str, str]
    features: list[str]
    start: Time
    end: Time
    is_bare: bool


class HealthCheck(Struct, tag=True):
    pass


Question = Search | Lookup | Replay | HealthCheck
_ANSWERS: dict[type, Any] = {Search: Found, Lookup: Entry | None, Replay: Points, HealthCheck: Health}


def links_of(config: Config) -> Links:
    web, grafana = config.web, config.grafana
    return Links(
        web.prometheus_url or config.prometheus.display_url,
        web.grafana_url or (grafana.display_url if grafana else None),
    )


def task_of_series(config: Config, name: str, labels: Labels) -> Task:
    if not (watch := next((each for each in config.watches if each.name == name), None)):
        raise NotFound(f"the watch {name} is no longer in the config")
    split = watch.partition
    return Task(
        config.prometheus, watch, partition_of(labels.get(split.by, ""), split.count) if split else None
    )


class OwnShard:
    def __init__(
        self, status: Callable[[], Status], config: Callable[[], Config], directory: Directory
    ) -> None:
        self._status, self._config, self._directory = status, config, directory
        self._catalogue = Catalogue(())
        self._client: Client | None = None

    def ask(self, question: Question) -> Any:
        match question:
            case Search(text, limit):
                return self._catalogued().search(text, limit)
            case Lookup(series):
                return self._catalogued().entry(series)
            case Replay():
                return self._replay(question)
            case HealthCheck():
                return health_of(self._status(), links_of(self._config()))

    def answer(self, question: str) -> bytes:
        """For `OtherShard`."""
        return encode(self.ask(msgspec.json.decode(question, type=Question)))

    def _catalogued(self) -> Catalogue:
        self._catalogue = Catalogue(map(listing_of, self._status().watches), self._catalogue)
        return self._catalogue

    def _replay(self, question: Replay) -> Points:
        config, labels = self._config(), question.labels
        task = task_of_series(config, question.series.watch, labels)
        features = [name for name in dict.fromkeys(question.features) if name in task.watch.features]
        if not features:
            raise NotFound(f"the watch {task.watch.name} has no such query")
        series: list[Labels] = [labels]
        if (peers := task.watch.peers) is not None and not question.is_bare:
            own = (each for each in self._status().watches if each.watch.name == task.watch.name)
            known = (
                other for each in own if each.partition == task.partition for other in listing_of(each).labels
            )
            siblings = (each for each in known if all(each.get(name) == labels.get(name) for name in peers))
            series += islice((each for each in siblings if each != labels), SIBLINGS)
        settings = config.prometheus.model_copy(update={"max_concurrent_queries": QUERIES_AT_ONCE})
        if not (client := self._client) or client.settings != settings:
            client = self._client = Client(settings)
        span, folder = range(question.start, question.end), self._directory.folder(task.name)
        return replay(task, folder, client, series, features, span, question.is_bare)


class OtherShard:
    def __init__(self, index: int, url: str, headers: Callable[[], Mapping[str, str]]) -> None:
        self._index, self._headers = index, headers
        self._brief, self._patient = (
            Session(Endpoint(url=url, timeout=timeout), LARGEST_REPLY) for timeout in (BRIEF, PATIENT)
        )

    def ask(self, question: Question) -> Any:
        session, path = (self._patient, "points") if isinstance(question, Replay) else (self._brief, "view")
        form = {"question": msgspec.json.encode(question)}
        reply = session.get(f"{session.url}/-/shard/{path}", params=form, headers=self._headers())
        if reply.status_code != 200:
            raise OddmeterError(f"shard {self._index} answered {session.describe(reply)}")
        try:
            shape = _ANSWERS[type(question)]
            return msgspec.json.decode(
                reply.content, type=shape, dec_hook=lambda _, each: np.array(each, float)
            )
        except msgspec.DecodeError:
            raise OddmeterError(
                f"shard {self._index} does not answer as this version of oddmeter does"
            ) from None
