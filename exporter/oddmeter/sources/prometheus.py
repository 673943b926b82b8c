"""A watch, or one partition of it, read from Prometheus."""

import math

from oddmeter.config.schema import Watch
from oddmeter.frame import Frame
from oddmeter.promql import fill_intervals, fill_partition
from oddmeter.sources.client import Client
from oddmeter.sources.join import Join
from oddmeter.sources.partitions import PartitionFilter
from oddmeter.sources.ranges import RangeReader


class PrometheusSource:
    """Keep one for as long as its watch is read, since it remembers the series. For one thread at a time."""

    def __init__(
        self, client: Client, watch: Watch, partition: int | None = None, most_points: float = math.inf
    ) -> None:
        """Without `partition`, a partitioned watch is read whole.

        A read of several steps raises Crowded if its frame would have over `most_points`, gaps included.
        """
        self._watch, self._most_points = watch, most_points / len(watch.features)
        self._queries = {name: fill_intervals(query, watch.step) for name, query in watch.features.items()}
        self._partition = PartitionFilter(client, watch, tuple(self._queries.values()), partition)
        self._readers = {name: RangeReader(client, watch, self._partition.check) for name in watch.features}
        self._join = Join(watch.join_on)

    @property
    def samples_read(self) -> int:
        return sum(reader.samples_read for reader in self._readers.values())

    def read(self, start: int, end: int) -> Frame:
        matcher = self._partition.matcher(start, end)
        frames = {
            name: self._readers[name].read(fill_partition(query, matcher), start, end, self._most_points)
            for name, query in self._queries.items()
        }
        return self._join(frames) if self._watch.queries else frames[self._watch.name]
