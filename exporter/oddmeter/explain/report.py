"""An explanation as the web app reads it: one incident, with an episode for each series that changed."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from oddmeter.causes.ranking import Clue
from oddmeter.config.endpoints import without_secrets
from oddmeter.explain.explanation import Explanation, Trace
from oddmeter.explain.request import Request
from oddmeter.frame import Labels, key_of
from oddmeter.incidents.ledger import Ledger
from oddmeter.incidents.records import Episode, Incident, NamedSuspect, Notice
from oddmeter.names import WATCH
from oddmeter.quantities import format_quantity
from oddmeter.web.catalogue import Catalogue, Listing
from oddmeter.web.record import Past, SeriesId
from oddmeter.web.shapes import Entry, Feature, Found, Heading, Points
from oddmeter.wording import counted, local_time

SUSPECTS = 6
NO_WATCH = ""


class ExplanationRecord:
    def __init__(self, found: Explanation, request: Request) -> None:
        self._found, self._request, times = found, request, found.times
        clues = [cast(Trace, clue) for suspect in found.suspects for clue in suspect.clues]
        self._traces = {key_of(each.labels): each for each in (*clues, *found.earlier, *found.steady)}
        ledger = Ledger()
        ledger.episodes = {each.id: each for each in map(self._episode, (*clues, *found.earlier))}
        if clues:
            members = [self._episode(each).id for each in clues]
            ledger.incidents["explained"] = Incident(id="explained", members=members, opened=found.at)
        self._past = Past(ledger, times.start, times.stop)
        traces = self._traces.values()
        keys, scores = np.array(list(self._traces), np.uint64), np.array([each.score for each in traces])
        labels = [each.labels for each in traces]
        self._catalogue = Catalogue(
            [Listing(NO_WATCH, keys, labels, scores, np.full(len(keys), -1), [WATCH])]
        )

    def past(self) -> Past:
        return self._past

    def heading(self, *_: object) -> Heading:
        found, request = self._found, self._request
        changed = sum(len(each.clues) for each in found.suspects)
        text = f"{changed:,} of {counted(found.judged, 'series')} changed, against their own last hours."
        text += f" Another {len(found.earlier):,} changed well before that, or slowly." * bool(found.earlier)
        file = request.input or request.config or request.http_config
        return Heading(
            "explain",
            local_time(found.at, request.timezone, " %Z"),
            without_secrets(request.url) if request.url else file.name if file else "",
            request.timezone,
            self._headline(),
            [text],
            notes=list(found.notes),
        )

    def notice(self, incident: Incident) -> Notice:
        found = self._found
        suspects = [
            NamedSuspect(each.name, self._episode(each.clues[0]).watched_labels, each.reason)
            for each in found.suspects
        ]
        onset = min(clue.onset for each in found.suspects for clue in each.clues)
        named = [each.labels for each in suspects]
        summary = f"What changed around {local_time(found.at, self._request.timezone, ' %Z')}"
        return Notice(summary, "", onset, named, suspects[:SUSPECTS])

    def reading(self, episode: Episode) -> str:
        unit, value, before = self._traces[episode.key].unit, episode.value, episode.expected
        return f"from {format_quantity(before, unit, value)} to {format_quantity(value, unit, before)}"

    def search(self, text: str, limit: int) -> Found:
        found = self._catalogue.search(text, limit)
        if (left_out := self._found.judged - len(self._traces)) > 0:
            found.notes.append(
                f"Of the series that did not change, this report holds the {len(self._found.steady):,} "
                f"closest calls, and leaves out {left_out:,}."
            )
        return found

    def entry(self, series: SeriesId) -> Entry | None:
        return self._catalogue.entry(series)

    def points(self, series: SeriesId, labels: Labels, features: Sequence[str], *_: object) -> Points:
        trace, times = self._traces[series.key], self._found.times
        # The normal range is that around the level just before the change, so it is drawn from there.
        onset = min(trace.onset, self._found.onset or trace.onset)
        is_near = np.asarray(times) >= (2 * onset - times.stop if trace.score > 1 else trace.onset)
        band = (np.where(is_near, each, np.nan) for each in (trace.expected, trace.low, trace.high))
        shift = trace.points - trace.expected
        reach = np.where(shift > 0, trace.high - trace.expected, trace.expected - trace.low)
        score = np.where(is_near, np.minimum(np.abs(shift) / np.maximum(reach, 1e-100), 100), np.nan)
        return Points(times.start, times.step, [Feature(NO_WATCH, trace.unit, trace.points, *band)], score)

    def health(self) -> None:
        return None

    def _headline(self) -> str:
        if not (suspects := self._found.suspects):
            return "Nothing changed"
        return f"The likeliest cause is {suspects[0].name}" if suspects[0].name else "Something changed"

    def _episode(self, clue: Clue) -> Episode:
        return Episode(
            watch=NO_WATCH,
            key=key_of(clue.labels),
            labels=dict(clue.labels),
            step=clue.step,
            among=self._found.judged,
            onset=clue.onset,
            first=clue.onset,
            last=self._found.times[-1],
            fired=clue.onset,
            side=1 if clue.value > clue.expected else -1,
            size=clue.score,
            value=clue.value,
            expected=clue.expected,
            score=clue.score,
        )
