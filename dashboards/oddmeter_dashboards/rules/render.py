"""Filling in the rule templates, so that users' text stays text in YAML and in Prometheus's templates."""

import re
from collections.abc import Sequence

import jinja2

from oddmeter import names, paging, promql

# The labels by which a scrape tells copies of a score apart.
TARGET_LABELS: Sequence[str] = ("instance", "pod", "job")


def quote(text: str) -> str:
    """A string literal that YAML and Go read alike."""
    return re.sub(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", _escape, promql.quote(text))


def _escape(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"


def literal(text: str) -> str:
    """A Prometheus template that expands to just this text."""
    return f"{{{{ {quote(text)} }}}}" if "{{" in text else text


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("oddmeter_dashboards", "rules"),
    block_start_string="<%",
    block_end_string="%>",
    variable_start_string="<<",
    variable_end_string=">>",
    comment_start_string="<#",
    comment_end_string="#>",
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_templates.globals.update(names=names, paging=paging, target_labels=TARGET_LABELS)
_templates.globals["metadata"] = ", ".join(promql.METADATA_LABELS)
_templates.filters["quote"] = quote


def render(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.j2").render(values)
