"""Reads a saved reply of Prometheus's `query_range`, or just its list of series, as promtool prints it."""

import re

import msgspec
import polars as pl

from oddmeter.errors import OddmeterError
from oddmeter.sources.files.table import Table
from oddmeter.sources.reply import Matrix, Reply, Series, decode_labels, samples


def is_json(start: bytes) -> bool:
    """A CSV file may start with a brace too, as in `{job="a"}`."""
    return bool(re.search(rb'"resultType"|"metric":|^\s*(\[\s*)?\{\s*"[^"]*"\s*:', start))


def read_reply(content: bytes, notes: list[str]) -> Table:
    try:
        reply = msgspec.json.decode(content, type=Reply[Matrix] | list[Series])
        result = reply if isinstance(reply, list) else reply.data.result or []
        labels = [decode_labels(series.metric) for series in result]
        batches = [pl.DataFrame(batch._asdict()) for batch in samples(result)]
    except (msgspec.DecodeError, ValueError) as error:
        raise OddmeterError(f"not a whole, successful reply of /api/v1/query_range: {error}") from None
    if not batches:
        raise OddmeterError("the reply has no series; check its query and its time range")
    if isinstance(reply, Reply):
        warnings = [*(reply.warnings or []), *(["the result is partial"] if reply.is_partial else [])]
        notes += [f"The reply warns: {warning}" for warning in warnings]
    points = pl.concat(batches)
    rows = points.select(group="rows", time=pl.col("times").round(), line=1)
    return Table(labels, [points["values"]], rows)
