"""One partition of a watch: the values of a label that hash to it."""

import threading
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import lru_cache
from weakref import WeakValueDictionary

from oddmeter import promql
from oddmeter.config.schema import Partition, Watch
from oddmeter.frame import Labels
from oddmeter.hashing import hash_text
from oddmeter.sources.client import Client
from oddmeter.sources.errors import BadQuery, NotOffered, Refused, TooExpensive
from oddmeter.sources.lookback import reach
from oddmeter.sources.ranges import RangeReader

_LISTED_STEPS = 720  # read at once to list the values: fewer queries against less memory
_RANGES_REMEMBERED = 4  # partitions that are catching up are not all at the same point


def partition_of(value: str, count: int) -> int:
    """Stored models belong to a partition, so this must never change."""
    return hash_text(value) % count


class _Matchers:
    """What `$partition` stands for in each partition. They all ask the same at a step, and share a lookup."""

    def __init__(self, client: Client, watch: Watch, queries: Sequence[str], partition: Partition) -> None:
        self._client, self._watch = client, watch.name
        self._label, self._count = partition.by, partition.count
        self._like = "\n".join(queries)
        spelt = promql.spell_label(self._label, self._like)
        self.everything = f'{spelt}=~"(?s).*"'
        whole = (promql.fill_partition(query, self.everything) for query in queries)
        # The line break ends any comment.
        self._listings = [
            (RangeReader(client, watch.name, watch.step), f"count by ({spelt}) ({each}\n)") for each in whole
        ]
        self._listed_span = _LISTED_STEPS * watch.step
        self._reach = reach(queries)
        self._lock = threading.Lock()
        self._recent = lru_cache(_RANGES_REMEMBERED)(self._look_up)
        self._dealt = lru_cache(1)(self._deal)  # the values seldom change from step to step

    def between(self, start: int, end: int) -> list[str]:
        """The values are looked up for each range, so one that is new is read from its first point."""
        with self._lock:
            return self._recent(start, end)

    def _look_up(self, start: int, end: int) -> list[str]:
        return self._dealt(self._from_index(start, end) or self._from_queries(start, end))

    def _from_index(self, start: int, end: int) -> tuple[str, ...]:
        """The lookup names no selector: that makes it a glance, where a selector would make it a scan."""
        if self._reach is not None:
            with suppress(Refused, NotOffered, TooExpensive):  # Google and Azure list only metric names
                return self._client.label_values(self._label, start - self._reach, end, self._watch)
        return ()

    def _from_queries(self, start: int, end: int) -> tuple[str, ...]:
        frames = (
            reader.read(query, first, min(first + self._listed_span, end))
            for reader, query in self._listings
            for first in range(start, end, self._listed_span)
        )
        return tuple(sorted({labels.get(self._label, "") for frame in frames for labels in frame.labels}))

    def _deal(self, values: tuple[str, ...]) -> list[str]:
        members: list[list[str]] = [[] for _ in range(self._count)]
        for value in sorted({*values, ""}):  # "" stands for series that lack the label
            members[partition_of(value, self._count)].append(value)
        return [promql.match_any(self._label, each, self._like) for each in members]


_shared: WeakValueDictionary[Hashable, _Matchers] = WeakValueDictionary()


class PartitionFilter:
    """Partition `index` of a watch with these `queries`, or all of the watch if `index` is None."""

    def __init__(self, client: Client, watch: Watch, queries: tuple[str, ...], index: int | None) -> None:
        self._partition, self._index = watch.partition, index
        if partition := watch.partition:
            key = client, watch.name, watch.step, queries, partition
            self._matchers = _shared[key] = _shared.get(key) or _Matchers(client, watch, queries, partition)

    def matcher(self, start: int, end: int) -> str:
        """What `$partition` stands for in this range of time."""
        if not self._partition:
            return ""
        if self._index is None:
            return self._matchers.everything
        return self._matchers.between(start, end)[self._index]

    def check(self, labels: Labels) -> None:
        """A series that other partitions return too would be published several times over."""
        partition = self._partition
        if not partition or self._index is None:
            return
        if partition_of(labels.get(partition.by, ""), partition.count) != self._index:
            raise BadQuery(
                f"partition {self._index} got {promql.format_series(labels)}, which is not its own; keep "
                f"the label {partition.by} in the result, and put $partition in each selector that has it"
            )
