"""When Prometheus scraped, as told by `up`.

Every scrape leaves a sample of it, even that of a target that is down, and a target that is removed leaves
a stale marker. So a target that has neither when its scrape is due was missed by Prometheus itself.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from oddmeter import promql
from oddmeter.frame import key_of
from oddmeter.sources.client import Client
from oddmeter.sources.errors import Unavailable
from oddmeter.sources.lookback import LOOKBACK
from oddmeter.sources.ranges import RangeReader
from oddmeter.sources.reply import decode_labels, samples
from oddmeter_models.base.block import Mask

SLOT = 5  # seconds: the shortest gaps that are seen, against the size of a reply
_JITTER = 1  # seconds by which a scrape may be late
_READER = "scrape gaps"  # takes its turn at the client as a watch does

Server = tuple[str, ...]  # its values of `server_labels`, "" for those that it lacks


class Missed(NamedTuple):
    """The first scrape of a silence that did not happen."""

    at: int  # the end of the slot by which that was plain
    interval: int  # the longest of the server's scrape intervals


class Heartbeat:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._selector, self._labels = client.settings.heartbeat, client.settings.server_labels
        self._reader = RangeReader(client, _READER, SLOT)

    def beats(self, start: int, end: int) -> dict[Server, Mask]:
        """[slot]: whether a server scraped anything in the slots that end at `start` and before `end`."""
        by = ", ".join(promql.spell_label(name, self._selector) for name in self._labels)
        frame = self._reader.read(f"sum by ({by}) (count_over_time({self._selector}[{SLOT}s]))", start, end)
        servers = (tuple(labels.get(name, "") for name in self._labels) for labels in frame.labels)
        return dict(zip(servers, frame.block.values[:, 0] > 0, strict=True))

    def missed(self, server: Server, last: int, until: int) -> Missed | None:
        """For a server whose `last` beat was followed by none up to `until`."""
        selector = self._selector
        for name, value in zip(self._labels, server, strict=True):
            selector = promql.add_matcher(
                selector, f"{promql.spell_label(name, selector)}={promql.quote(value)}"
            )
        try:
            return self._missed(selector, last, min(until, last + LOOKBACK))
        except (msgspec.DecodeError, ValueError):
            raise Unavailable(f"{self._client.url} sent a result with malformed series") from None

    def _missed(self, selector: str, last: int, until: int) -> Missed | None:
        overdue: dict[int, set[int]] = {}  # targets, by the end of the first whole slot after they were due
        longest = 0
        for target, times in self._scrapes(selector, last - 2 * LOOKBACK, until).items():
            if times[-1] > last:  # VictoriaMetrics leaves the newest samples out of a range query
                return None
            if len(times) > 1:
                interval = float(np.quantile(np.diff(times), 0.5, method="lower"))
                if (due := times[-1] + interval) > last - SLOT:
                    overdue.setdefault(int(due + _JITTER) // SLOT * SLOT + 2 * SLOT, set()).add(target)
                    longest = max(longest, round(interval))
        for at in sorted(overdue):
            if at <= until and not overdue[at].isdisjoint(self._targets(selector, at)):
                return Missed(at, longest)
        return None

    def _scrapes(self, selector: str, start: int, end: int) -> dict[int, list[float]]:
        result = self._client.raw_samples(selector, start, end, _READER)
        targets = [key_of(decode_labels(series.metric)) for series in result]
        scrapes: dict[int, list[float]] = {}
        for rows, times, values in samples(result):
            kept = ~np.isnan(values)  # VictoriaMetrics shows its stale markers
            for row, time in zip(rows[kept].tolist(), times[kept].tolist(), strict=True):
                scrapes.setdefault(targets[row], []).append(time)
        return scrapes

    def _targets(self, selector: str, at: int) -> set[int]:
        """Those that have not been removed. VictoriaMetrics looks back by the step."""
        result = self._client.query_range(selector, at, at, LOOKBACK, _READER)
        return {key_of(decode_labels(series.metric)) for series in result}
