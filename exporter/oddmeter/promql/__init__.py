"""What oddmeter knows of PromQL: writing it, and reading it."""

from oddmeter.promql.checking import check_query, check_wording, parse_error
from oddmeter.promql.parsing import label_filter
from oddmeter.promql.volume import volume_of
from oddmeter.promql.writing import (
    METADATA_LABELS,
    add_matcher,
    fill_intervals,
    fill_partition,
    format_series,
    has_instant_selector,
    match_any,
    quote,
    spell_label,
    syntax_of,
    underscored,
)

__all__ = [
    "METADATA_LABELS",
    "add_matcher",
    "check_query",
    "check_wording",
    "fill_intervals",
    "fill_partition",
    "format_series",
    "has_instant_selector",
    "label_filter",
    "match_any",
    "parse_error",
    "quote",
    "spell_label",
    "syntax_of",
    "underscored",
    "volume_of",
]
