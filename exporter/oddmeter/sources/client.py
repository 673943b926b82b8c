"""Prometheus's query API, with every outcome turned into a complete answer or a kind of error."""

import functools
import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from prometheus_api_client import PrometheusConnect

from oddmeter.config.schema import Prometheus
from oddmeter.http import HttpError, Response, Session, TimedOut, TooLarge
from oddmeter.sources.errors import NotOffered, Refused, TooExpensive, TooSlow, Unavailable
from oddmeter.sources.reply import Matrix, Reply, Series, cause_of_failure
from oddmeter.sources.slots import Slots

log = logging.getLogger(__name__)

# Thanos and VictoriaMetrics answer in part by default, and the latter's cache misses late samples.
# Most servers ignore the others' parameters. Google's refuses them, by name.
_WHOLE_ANSWERS = {"partial_response": "false", "deny_partial_response": "1", "nocache": "1"}
_UNKNOWN_PARAMETER = re.compile(r"(?i)\b(?:unknown|unrecognized|invalid) (?:name|parameter|field)\W+(\w+)")
_SERVER_SHARE_OF_TIMEOUT = 0.9  # so that the server says "too slow" before we take it for hung
_SLOW_SHARE_OF_TIMEOUT = 0.25  # a watch whose query took longer makes way for the others
_RETRY_PAUSES = (0.1, 1.0)  # seconds; longer outages are for the next tick
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503)
# Any other warning means that data is missing.
_ABOUT_THE_QUERY = re.compile(r"PromQL (info|warning):|\d+ more (\w+ )?annotations omitted")
_OVER_A_LIMIT = re.compile(
    r"(?i)\b(exceed(s|ed)?|(?<!rate )limit|too (many|large|long|big)|larger than|timed out"
    r"|cannot select more than|not enough memory|err-mimir-max)\b"
)
_MAKE_IT_CHEAPER = "narrow the query, or put it in a recording rule"

Data = TypeVar("Data")
Form = Mapping[str, Any]


class _Transient(Unavailable):
    """Worth another try at once."""


class _Unwanted(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


class _Metadata(msgspec.Struct):
    metric_name: str
    type: str


class Client:
    """Shared by the threads of a process. Each request is made for a `watch`, and waits for its turn.

    prometheus-api-client reads the index. Samples are read here, since it would put a query of any length
    in the URL, and build a list for each sample.
    """

    def __init__(self, settings: Prometheus) -> None:
        self.settings = settings
        self._http = Session(settings, settings.max_response_size)
        self._http.headers["Accept-Encoding"] = "gzip" if settings.compression else "identity"
        self._http.hooks["response"].append(self._check)
        self.url = self._http.url
        self._index = PrometheusConnect(self.url, session=self._http)
        ours = _WHOLE_ANSWERS | {"timeout": f"{settings.timeout * _SERVER_SHARE_OF_TIMEOUT:.1f}"}
        ours = {name: value for name, value in ours.items() if name not in settings.params}
        self._optional: dict[str, Form] = defaultdict(lambda: ours)  # by part of the API
        self._slots = Slots(settings.max_concurrent_queries, settings.timeout * _SLOW_SHARE_OF_TIMEOUT)
        self._warn_once = functools.lru_cache(256)(functools.partial(log.warning, "%s says: %s", self.url))

    def close(self) -> None:
        self._http.close()

    def query_range(self, query: str, first: int, last: int, step: int, watch: str = "") -> list[Series]:
        return self._samples("query_range", query, {"start": first, "end": last, "step": step}, watch)

    def raw_samples(self, selector: str, first: int, last: int, watch: str = "") -> list[Series]:
        """With the times at which they were scraped."""
        return self._samples("query", f"{selector}[{last - first}s]", {"time": last}, watch)

    def label_values(self, label: str, first: int, last: int, watch: str = "") -> tuple[str, ...]:
        def ask(optional: Form) -> Any:
            form = {**optional, "start": first, "end": last}
            return self._index.get_label_values(quote(label, safe=""), form) or []

        return self._look_up(tuple[str, ...], "label", ask, watch)

    def series(self, selector: str, first: int, last: int, limit: int) -> list[dict[str, str]]:
        """Their labels. A server may ignore the `limit`."""

        def ask(optional: Form) -> Any:
            start, end = (datetime.fromtimestamp(at, UTC) for at in (first, last))
            return self._index.get_series(start, end, {**optional, "match[]": selector, "limit": limit}) or []

        return self._look_up(list[dict[str, str]], "series", ask)

    def metric_types(self) -> dict[str, str]:
        """Of the metrics whose targets agree. Not every server keeps metadata."""

        def ask(_: Form) -> Any:
            return self._index.get_metric_metadata(metric=None)

        types = defaultdict(set)
        with suppress(NotOffered, Refused, AttributeError):  # the last is the library's answer to `null`
            for each in self._look_up(list[_Metadata], "metadata", ask):
                types[each.metric_name].add(each.type)
        return {name: found.pop() for name, found in types.items() if len(found) == 1}

    def server_time(self) -> float | None:
        """The server's clock, in whole seconds, if it tells."""
        response = self._attempt("query", lambda _: self._post("query", {"query": "1"}), watch="", query="")
        date = parsedate_tz(response.headers.get("Date"))
        return mktime_tz(date) if date else None

    def _samples(self, part: str, query: str, times: Form, watch: str) -> list[Series]:
        def ask(optional: Form) -> Response:
            return self._post(part, {**optional, "query": query, **times})

        return self._decode(Matrix, self._retried(part, ask, watch, query)).result or []

    def _post(self, part: str, form: Form) -> Response:
        return self._http.post(f"{self.url}/api/v1/{part}", form)

    def _look_up(self, shape: type[Data], part: str, ask: Callable[[Form], Any], watch: str = "") -> Data:
        try:
            return msgspec.convert(self._retried(part, ask, watch, query=""), shape)
        except msgspec.ValidationError:
            raise Unavailable(f"{self.url} is not answering as Prometheus does at /api/v1/{part}") from None

    def _retried(self, part: str, ask: Callable[[Form], Data], watch: str, query: str) -> Data:
        for pause in _RETRY_PAUSES:
            try:
                return self._attempt(part, ask, watch, query)
            except _Transient:
                time.sleep(pause)
        return self._attempt(part, ask, watch, query)

    def _attempt(self, part: str, ask: Callable[[Form], Data], watch: str, query: str) -> Data:
        """`ask` is given those of our optional parameters that the server has not refused."""
        optional = self._optional[part]
        try:
            with self._slots.held_by(watch):
                return ask(optional)
        except TooLarge as error:
            raise TooExpensive(f"{error}; narrow the query, or raise max_response_size") from None
        except TimedOut as error:
            raise TooSlow(str(error)) from None
        except HttpError as error:
            raise _Transient(str(error)) from None
        except _Unwanted as unwanted:
            response = unwanted.response
        unknown = optional.keys() & _UNKNOWN_PARAMETER.findall(cause_of_failure(response.content))
        if response.status_code != 400 or not unknown:
            raise self._refusal(response, query)
        self._optional[part] = {name: value for name, value in optional.items() if name not in unknown}
        return self._attempt(part, ask, watch, query)

    def _check(self, response: Response, **_: object) -> None:
        """Sees each reply first, since the library passes on neither its status nor its warnings."""
        if response.is_redirect:
            return
        if response.status_code != 200:
            raise _Unwanted(response)
        if response.request.method == "GET":
            self._decode(msgspec.Raw, response)
            response.encoding = "utf-8"  # or a proxy's text/plain would garble label values

    def _refusal(self, response: Response, query: str) -> Exception:
        status, cause = response.status_code, cause_of_failure(response.content)
        message = f"{self.url} answered {self._http.describe(response, cause)}"
        if status == 413 or (status in (400, 422, 500, 503) and _names_a_limit(cause, query)):
            return TooExpensive(f"{message}; {_MAKE_IT_CHEAPER}")
        if status in (400, 422):
            return Refused(message)
        if status in (404, 405, 501):
            return NotOffered(message)
        if status == 504:
            return TooSlow(message)
        return _Transient(message) if status in _TRANSIENT_STATUSES else Unavailable(message)

    def _decode(self, shape: type[Data], response: Response) -> Data:
        try:
            reply = msgspec.json.decode(response.content, type=Reply[shape])  # type: ignore[valid-type]
        except (msgspec.DecodeError, UnicodeError):
            found = self._http.describe(response)
            raise Unavailable(f"{self.url} is not answering as Prometheus does; it sent {found}") from None
        warnings = reply.warnings or []
        missing = "; ".join(warning for warning in warnings if not _ABOUT_THE_QUERY.match(warning))
        if missing or reply.is_partial:
            cause = self._http.redact(missing) or "some of its storage did not answer"
            message = f"{self.url} gave a partial result: {cause}"
            if _names_a_limit(missing, query=""):
                raise TooExpensive(f"{message}; {_MAKE_IT_CHEAPER}")
            raise Unavailable(message)
        for warning in warnings:
            self._warn_once(self._http.redact(warning))
        data: Data = reply.data
        return data


def _names_a_limit(cause: str, query: str) -> bool:
    """In the server's own words: its message may quote the query."""
    return not set(_OVER_A_LIMIT.findall(cause)) <= set(_OVER_A_LIMIT.findall(query))
