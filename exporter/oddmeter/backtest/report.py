"""A backtest's result, as the web app reads it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oddmeter.backtest import summary
from oddmeter.backtest.accuracy import known_incidents, measure
from oddmeter.backtest.result import Result, WatchRun
from oddmeter.config.dump import dump
from oddmeter.config.schema import Prometheus
from oddmeter.frame import Labels
from oddmeter.incidents.notice import Writer
from oddmeter.incidents.records import Episode, Incident, Notice
from oddmeter.web.catalogue import Catalogue, Listing
from oddmeter.web.links import Links
from oddmeter.web.record import Past, SeriesId, points_of, reading_of
from oddmeter.web.shapes import Entry, Found, Heading, Points
from oddmeter.wording import format_number

PLACEHOLDER_URL = "http://prometheus:9090"


class BacktestRecord:
    def __init__(self, result: Result) -> None:
        self._result, self._known = result, known_incidents(result)
        self._runs = {run.dataset.watch.name: run for run in result.runs}
        self._catalogue = Catalogue(map(_listing, result.runs))
        self._writer, origin = Writer(result.watches), result.runs[0].dataset.origin
        self._past = Past(
            result.ledger,
            result.start,
            result.end,
            {watch.name: watch for watch in result.watches},
            result.alerting,
            result.pager.calls,
            Links(None if isinstance(origin, Path) else origin.display_url),
            preamble=_preamble(origin) if len(result.runs) == 1 else "",
            is_sample=any(run.dataset.population > len(run.scored.keys) for run in result.runs),
            scored={name: run.scored for name, run in self._runs.items()},
        )

    def past(self) -> Past:
        return self._past

    def heading(self, *_: object) -> Heading:
        result, figures = self._result, {}
        if found := measure(result):
            figures["Known incidents caught"] = f"{found.caught} of {found.incidents}"
            figures["Precision"] = f"{found.justified / found.pages:.0%}" if found.pages else "none"
        if result.pager.bar.gravity:
            figures["Bar on gravity"] = format_number(result.pager.bar.gravity, 2)
        return Heading(
            "backtest",
            summary.source(result),
            summary.origin(result),
            result.watches[0].timezone,
            summary.headline(result),
            [summary.basis(result)],
            figures,
            summary.notes(result),
        )

    def notice(self, incident: Incident) -> Notice:
        return self._result.pager.notice(incident)

    def reading(self, episode: Episode) -> str:
        return reading_of(episode, self._writer)

    def search(self, text: str, limit: int) -> Found:
        return self._catalogue.search(text, limit)

    def entry(self, series: SeriesId) -> Entry | None:
        return self._catalogue.entry(series)

    def points(self, series: SeriesId, labels: Labels, features: Sequence[str], *_: object) -> Points:
        run = self._runs[series.watch]
        points = points_of(run.dataset.watch, run.scored, series.key, features)
        points.known = [
            (each.start, each.end) for each in self._known if series.key in each.series.get(series.watch, ())
        ]
        return points

    def health(self) -> None:
        return None


def _listing(run: WatchRun) -> Listing:
    watch, scored = run.dataset.watch, run.scored
    highest = np.fmax.reduce(scored.scores.score, axis=1)
    return Listing(watch.name, scored.keys, scored.labels, highest, scored.clusters, watch.peers or ())


def _preamble(origin: Path | Prometheus) -> str:
    """Of the server's settings it has only the bare URL, since the others may be secret."""
    if isinstance(origin, Path):
        url, remark = PLACEHOLDER_URL, "# The series came from a file: check the URL and the query.\n"
    else:
        url = origin.display_url
        withheld = origin.model_fields_set != {"url"} or url != origin.url.rstrip("/")
        remark = "# Credentials and other connection settings are left out: add yours.\n" * withheld
    return remark + dump({"prometheus": {"url": url}})
