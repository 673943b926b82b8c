"""Prometheus's query API, with every outcome turned into a complete answer or a kind of error."""

import functools
import logging
import re
import time
from collections import defaultdict
from collections.abc import Mapping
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


class Client(PrometheusConnect):  # type: ignore[misc]
    """Shared by the threads of a process. Each request is made for a `watch`, and waits for its turn.

    The library's own query methods drop warnings, status codes and long queries, and build a list for
    each sample, so the calls that we need are added to it here.
    """

    def __init__(self, settings: Prometheus) -> None:
        self.settings = settings
        self.http = Session(settings, settings.max_response_size)
        self.http.headers["Accept-Encoding"] = "gzip" if settings.compression else "identity"
        super().__init__(self.http.url, session=self.http)
        ours = _WHOLE_ANSWERS | {"timeout": f"{settings.timeout * _SERVER_SHARE_OF_TIMEOUT:.1f}"}
        ours = {name: value for name, value in ours.items() if name not in settings.params}
        self._optional: dict[str, Form] = defaultdict(lambda: ours)  # by path
        self._slots = Slots(settings.max_concurrent_queries, settings.timeout * _SLOW_SHARE_OF_TIMEOUT)
        self._warn_once = functools.lru_cache(256)(functools.partial(log.warning, "%s says: %s", self.url))

    def query_range(self, query: str, first: int, last: int, step: int, watch: str = "") -> list[Series]:
        form = {"query": query, "start": first, "end": last, "step": step}
        return self._ask(Matrix, "query_range", form, watch).result or []

    def raw_samples(self, selector: str, first: int, last: int, watch: str = "") -> list[Series]:
        """With the times at which they were scraped."""
        form = {"query": f"{selector}[{last - first}s]", "time": last}
        return self._ask(Matrix, "query", form, watch).result or []

    def label_values(self, label: str, first: int, last: int, watch: str = "") -> tuple[str, ...]:
        values: Any = tuple[str, ...] | None
        path = f"label/{quote(label, safe='')}/values"
        return self._ask(values, path, {"start": first, "end": last}, watch) or ()

    def server_time(self) -> float | None:
        """The server's clock, in whole seconds, if it tells."""
        response = self._send("query", {"query": "1"}, watch="")
        if response.status_code != 200:
            raise self._refusal(response, "")
        date = parsedate_tz(response.headers.get("Date"))
        return mktime_tz(date) if date else None

    def _ask(self, shape: type[Data], path: str, form: Form, watch: str) -> Data:
        for pause in _RETRY_PAUSES:
            try:
                return self._decode(shape, self._exchange(path, form, watch))
            except _Transient:
                time.sleep(pause)
        return self._decode(shape, self._exchange(path, form, watch))

    def _exchange(self, path: str, form: Form, watch: str) -> Response:
        """With those of our optional parameters that the server has not refused."""
        optional = self._optional[path]
        response = self._send(path, {**optional, **form}, watch)
        if response.status_code == 200:
            return response
        unknown = optional.keys() & _UNKNOWN_PARAMETER.findall(cause_of_failure(response.content))
        if response.status_code != 400 or not unknown:
            raise self._refusal(response, form.get("query", ""))
        self._optional[path] = {name: value for name, value in optional.items() if name not in unknown}
        return self._exchange(path, form, watch)

    def _send(self, path: str, form: Form, watch: str) -> Response:
        url = f"{self.url}/api/v1/{path}"
        try:
            with self._slots.held_by(watch):
                return self.http.post(url, form) if "query" in form else self.http.get(url, params=form)
        except TooLarge as error:
            raise TooExpensive(f"{error}; narrow the query, or raise max_response_size") from None
        except TimedOut as error:
            raise TooSlow(str(error)) from None
        except HttpError as error:
            raise _Transient(str(error)) from None

    def _refusal(self, response: Response, query: str) -> Exception:
        status, cause = response.status_code, cause_of_failure(response.content)
        message = f"{self.url} answered {self.http.describe(response, cause)}"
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
            found = self.http.describe(response)
            raise Unavailable(f"{self.url} is not answering as Prometheus does; it sent {found}") from None
        warnings = reply.warnings or []
        missing = "; ".join(warning for warning in warnings if not _ABOUT_THE_QUERY.match(warning))
        if missing or reply.is_partial:
            cause = self.http.redact(missing) or "some of its storage did not answer"
            message = f"{self.url} gave a partial result: {cause}"
            if _names_a_limit(missing, query=""):
                raise TooExpensive(f"{message}; {_MAKE_IT_CHEAPER}")
            raise Unavailable(message)
        for warning in warnings:
            self._warn_once(self.http.redact(warning))
        data: Data = reply.data
        return data


def _names_a_limit(cause: str, query: str) -> bool:
    """In the server's own words: its message may quote the query."""
    return not set(_OVER_A_LIMIT.findall(cause)) <= set(_OVER_A_LIMIT.findall(query))
