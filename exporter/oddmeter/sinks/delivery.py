"""Getting one request's samples stored, whatever the receiver answers.

Mimir, Cortex and Thanos store the good samples of a request that they refuse, so nothing is sent again.
Prometheus throws the whole request away, and any other receiver may, so the good ones are sent again.
"""

import logging
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial

import numpy as np

from oddmeter import names
from oddmeter.http import HttpError, Session
from oddmeter.sinks import wire
from oddmeter.sinks.batch import Batch
from oddmeter.sinks.quarantine import Quarantine
from oddmeter_models.base.block import Floats, Indices

log = logging.getLogger(__name__)

# Seconds between tries, half an hour in all: long enough for a large Prometheus to replay its log.
RETRY_WAITS = (0.25, 0.5, 1, 2, 4, *[5] * 360)
_PASSING_TROUBLE = 3  # of those waits go by before a 500 is blamed on the samples
_NEVER_TOO_MANY = 64  # samples; if so few are too large, one of them is to blame
_LOG_PAUSE = 60  # seconds; the counters have every drop
_TOO_OLD = re.compile(r"out of bounds|too[ -]old|too far behind|too-far-in-past")
_TOO_LARGE = re.compile(r"err-mimir-distributor-max-write|message larger than max")
_REST_WAS_STORED = re.compile(
    r"err-mimir-(?!tenant-)|\buser=\S+: "  # Mimir; Cortex and Amazon
    r"|\badd \d+ (samples|series)|(locally for|request to) endpoint|(^|: )conflict\b"  # Thanos
)
_NUMBER_REFUSED = re.compile(r"\badd (\d{1,9}) (?:samples|series)")
_HINTS = {
    200: " (a web page, where a remote write endpoint was expected)",
    404: " (Prometheus needs --web.enable-remote-write-receiver)",
}


class Answer(Enum):
    """With the reason under which samples are counted when it is the last word."""

    STORED = ""
    PARTLY_STORED = "partly_stored"
    TOO_LARGE = "too_large"
    TOO_OLD = "too_old"
    REJECTED = "rejected"
    CLIENT_ERROR = "client_error"
    UNREACHABLE = "unreachable"
    SERVER_ERROR = "server_error"  # the receiver's own trouble, or its way of saying REJECTED


_REFUSALS = (Answer.REJECTED, Answer.TOO_LARGE, Answer.SERVER_ERROR)  # fewer samples may do better


class StoppedError(Exception):
    """The process is ending. What was being sent is not dropped, as the next start sends it."""


@dataclass(frozen=True)
class _Request:
    labelsets: list[bytes]
    millis: int
    values: Floats
    boundaries: Indices  # the first row of each batch
    sent_before: int

    def labelsets_of(self, rows: Indices) -> list[bytes]:
        return [self.labelsets[row] for row in rows.tolist()]


class Delivery:
    """Used by one thread, though others may read the counts or swap the session."""

    def __init__(self, session: Session, stopping: threading.Event, waits: Sequence[float]) -> None:
        self.session = session
        self.sent = 0
        self.unconfirmed = 0
        self.dropped = dict.fromkeys(names.DROP_REASONS, 0)
        self.problem: str | None = None  # what is wrong with the latest request
        self.retrying = False
        self._stopping = stopping
        self._waits = waits
        self._quarantine = Quarantine()
        self._quiet_until = 0.0

    def deliver(self, batches: Sequence[Batch]) -> None:
        """They share a timestamp. Each sample ends up counted as sent, unconfirmed or dropped."""
        request = _Request(
            [labelset for batch in batches for labelset in batch.labelsets()],
            batches[0].millis,
            np.concatenate([batch.samples.value for batch in batches]),
            np.cumsum([0, *map(len, batches[:-1])]),
            self.sent,
        )
        before = sum(self.dropped.values())
        for rows in self._quarantine.separate(request.labelsets):
            self._send(request, rows)
        self._quarantine.release(
            request.labelsets_of(np.flatnonzero(np.isnan(request.values)))
        )  # stale markers
        if not (dropped := sum(self.dropped.values()) - before):
            self.problem = None
        elif time.monotonic() >= self._quiet_until:
            log.warning("remote write: dropped %d samples: %s", dropped, self.problem)
            self._quiet_until = time.monotonic() + _LOG_PAUSE

    def _send(self, request: _Request, rows: Indices) -> None:
        answer = self._post(request, rows, _PASSING_TROUBLE)
        if answer is Answer.TOO_LARGE and len(rows) > _NEVER_TOO_MANY:
            for half in np.array_split(rows, 2):
                self._send(request, half)
        elif answer in _REFUSALS:
            left = self._quarantine.isolate(
                request.labelsets, rows, request.boundaries, partial(self._is_taken, request)
            )
            if answer is not Answer.SERVER_ERROR:
                self.dropped["rejected"] += len(left)
            elif len(left):
                self._outlast_server_error(request, left)

    def _outlast_server_error(self, request: _Request, rows: Indices) -> None:
        """If nothing at all could be stored, it is the receiver that is broken, and it may be mended."""
        is_broken = self.sent == request.sent_before
        if is_broken:
            self._quarantine.release(request.labelsets_of(rows))
        answer = self._post(request, rows, len(self._waits) if is_broken else _PASSING_TROUBLE)
        if answer is Answer.SERVER_ERROR:
            self.dropped["server_error"] += len(rows)
        elif answer in _REFUSALS:
            self._send(request, rows)

    def _is_taken(self, request: _Request, rows: Indices) -> bool:
        return self._post(request, rows, 0) not in _REFUSALS

    def _post(self, request: _Request, rows: Indices, retries_of_500: int) -> Answer:
        """The samples are counted, unless the answer is one of the refusals."""
        labelsets = request.labelsets_of(rows)
        body = wire.request_body(labelsets, np.array([request.millis]), request.values[rows, None])
        answer = self._post_once(body)
        for retry, wait in enumerate(self._waits):
            if not (
                answer is Answer.UNREACHABLE or (answer is Answer.SERVER_ERROR and retry < retries_of_500)
            ):
                break
            if not self.retrying:
                log.warning("remote write: trying again: %s", self.problem)
            self.retrying = True
            if self._stopping.wait(wait):
                raise StoppedError
            answer = self._post_once(body)
        self.retrying = False
        if answer is Answer.STORED:
            self.sent += len(rows)
            self._quarantine.release(labelsets)
        elif answer is Answer.PARTLY_STORED:
            refused = min(max([1, *map(int, _NUMBER_REFUSED.findall(self.problem or ""))]), len(rows))
            self.dropped["rejected"] += refused
            self.unconfirmed += len(rows) - refused
        elif answer not in _REFUSALS:
            self.dropped[answer.value] += len(rows)
        return answer

    def _post_once(self, body: bytes) -> Answer:
        session = self.session
        try:
            response = session.post(session.url, data=body, headers=wire.HEADERS)
        except Exception as error:  # the thread must outlive any fault, and only our own texts hold no secret
            self.problem = str(error) if isinstance(error, HttpError) else type(error).__name__
            return Answer.UNREACHABLE
        status = response.status_code
        # A login page comes with a 200, though nothing was stored.
        is_page = "text/html" in response.headers.get("Content-Type", "") and bool(response.content)
        if status < 300 and not is_page:
            return Answer.STORED
        self.problem = session.describe(response) + _HINTS.get(status, "")
        return _meaning(status, response.text)


def _meaning(status: int, text: str) -> Answer:
    if status in (400, 409, 500) and _TOO_OLD.search(text):
        return Answer.TOO_OLD
    if status == 413 or (status in (400, 500) and _TOO_LARGE.search(text)):
        return Answer.TOO_LARGE
    if status in (400, 409) and _REST_WAS_STORED.search(text):
        return Answer.PARTLY_STORED
    if status in (400, 409, 422):
        return Answer.REJECTED
    if status == 500:
        return Answer.SERVER_ERROR
    return Answer.UNREACHABLE if status in (408, 429) or status > 500 else Answer.CLIENT_ERROR
