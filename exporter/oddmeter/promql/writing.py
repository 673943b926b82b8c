"""Writing PromQL so that users' text stays text: literals, selectors, and matchers put into a query."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

# One that is never closed counts too, or each quote inside it would start another search to the end.
STRING = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|`[^`]*+`?"""
STRING_OR_COMMENT = rf"{STRING}|#[^\n]*"

METADATA_LABELS = ("__type__", "__unit__")  # Prometheus 3 adds them under `type-and-unit-labels`
ASSUMED_SCRAPE_INTERVAL = 60  # Prometheus's default; a shorter one could leave rate() with a single sample

_PLAIN_LABEL = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
_PARTITION = re.compile(rf"{STRING_OR_COMMENT}|(?P<variable>\$partition\b)")
_INTERVAL = re.compile(
    rf"{STRING_OR_COMMENT}|\$(?P<brace>\{{)?__(?P<rate>rate_)?interval(?P<ms>_ms)?\b(?(brace)\}})"
)
_NO_SELECTOR = (
    rf"{STRING_OR_COMMENT}|\[[^\]]*\]|\d[\w.]*|\$\w+|\$\{{\w+\}}"
    r"|\b(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)"
    r"|\b(?:and|or|unless|bool|offset|atan2|inf|nan|group_left|group_right|anchored|smoothed)(?![\w:])"
    r"|[\w:]++(?=\s*(?:[({]|by\b|without\b))"
)
_SELECTOR = re.compile(
    rf"{_NO_SELECTOR}|\{{(?P<matchers>(?:{STRING}|[^}}\"'`])*)\}}|(?P<name>[a-z_:][\w:]*)", re.IGNORECASE
)
_RANGE_FOLLOWS = re.compile(r"\s*\[")


def quote(text: str) -> str:
    """A PromQL string literal."""
    return json.dumps(text, ensure_ascii=False)


def syntax_of(query: str) -> str:
    """The query without its comments, and with its strings empty."""
    return re.sub(STRING_OR_COMMENT, lambda token: "" if token[0].startswith("#") else '""', query)


def spell_label(name: str, like: str = "") -> str:
    """A name such as `service.name` is quoted, as Prometheus 3 needs, unless the query `like` has it bare.

    VictoriaMetrics has always taken it bare, and takes quotes only in recent versions.
    """
    if _PLAIN_LABEL.fullmatch(name):
        return name
    return name if re.search(rf"[(,{{]\s*{re.escape(name)}\s*[,)=!]", syntax_of(like)) else quote(name)


@lru_cache(maxsize=4096)
def underscored(name: str) -> str:
    """A label name as Prometheus 2 can take it."""
    return re.sub(r"[^a-zA-Z0-9_]|^(?=[0-9]|$)", "_", name)


def match_any(label: str, values: Iterable[str], like: str = "") -> str:
    """A matcher for exactly these values. With none, it matches nothing."""
    label = spell_label(label, like)
    patterns = [re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in values]
    return f"{label}=~{quote('|'.join(patterns))}" if patterns else f'{label}="-",{label}!="-"'


def format_series(labels: Mapping[str, str]) -> str:
    """`name{label="value"}`, which is also a selector for the series."""
    pairs = (
        f"{spell_label(name)}={quote(value)}" for name, value in sorted(labels.items()) if name != "__name__"
    )
    return labels.get("__name__", "") + "{" + ", ".join(pairs) + "}"


def fill_partition(query: str, matcher: str) -> str:
    """The query with `matcher` in place of each `$partition` that is outside strings and comments."""
    return _PARTITION.sub(lambda token: matcher if token["variable"] else token[0], query)


def fill_intervals(query: str, step: int) -> str:
    """The query with `$__interval`, `$__rate_interval` and their `_ms` forms worked out as in Grafana."""

    def fill(token: re.Match[str]) -> str:
        if not token[0].startswith("$"):
            return token[0]
        seconds = max(step + ASSUMED_SCRAPE_INTERVAL, 4 * ASSUMED_SCRAPE_INTERVAL) if token["rate"] else step
        return str(1000 * seconds) if token["ms"] else f"{seconds}s"

    return _INTERVAL.sub(fill, query)


def has_instant_selector(query: str) -> bool:
    """Whether some selector has no range."""
    syntax = syntax_of(query)
    selectors = (token for token in _SELECTOR.finditer(syntax) if token.lastgroup)
    return not all(_RANGE_FOLLOWS.match(syntax, token.end()) for token in selectors)


def add_matcher(query: str, matcher: str) -> str:
    """The query with `matcher` in every selector. That changes some results, such as shares of a total."""

    def narrow(token: re.Match[str]) -> str:
        if token["name"]:
            return f"{token['name']}{{{matcher}}}"
        return token[0] if token["matchers"] is None else f"{{{matcher},{token['matchers']}}}"

    return _SELECTOR.sub(narrow, query)
