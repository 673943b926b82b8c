"""Alerts as a batch for remote write."""

from collections.abc import Sequence

import numpy as np

from oddmeter import names
from oddmeter.frame import Labels
from oddmeter.sinks import wire
from oddmeter.sinks.samples import Samples
from oddmeter.sinks.series_stream import Batch
from oddmeter.status import AlertSample
from oddmeter_models.base.block import Mask


class _Encoded(Batch):
    """Each entity's one piece holds all of its labels."""

    def take(self, chosen: slice | Mask) -> Batch:
        return _Encoded(self.millis, self.labels, self.samples.take(chosen))

    def heads(self) -> list[bytes]:
        return list(self.labels[self.samples.entity, 0])


def alert_batch(alerts: Sequence[AlertSample], millis: int, shard: int, external: Labels) -> Batch:
    """External labels that name a replica go into the one label that the rules merge copies by."""
    replica = {name: value for name, value in sorted(external.items()) if "replica" in name}
    added = {name: value for name, value in external.items() if name not in replica}
    added[names.COPY] = "/".join([str(shard), "written", *replica.values()])
    heads = [[wire.encode_labels({**added, **each.labels, "__name__": each.metric})] for each in alerts]
    rows, values = np.arange(len(alerts), dtype=np.int32), np.array([each.value for each in alerts], float)
    return _Encoded(millis, np.array(heads, object), Samples([], np.zeros_like(rows), rows, values))
