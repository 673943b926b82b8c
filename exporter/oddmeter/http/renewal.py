"""Keeping a login current, so that a slow or absent token server costs nothing while the last token holds."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from requests import PreparedRequest

from oddmeter.config.durations import format_duration

_RENEWED_AT, _TRUSTED_UNTIL = 0.5, 0.9  # shares of a grant's life
_SHORTEST_LIFE = 2  # seconds; with our clock ahead, a new token seems to have expired already
_PAUSE_AFTER_FAILURE = 1  # seconds
_PAUSE_AFTER_REFUSAL = 60  # seconds; a missing permission is refused however new the token


@dataclass(frozen=True, eq=False)
class Grant:
    sign: Callable[[PreparedRequest], None]
    seconds: float = 600  # that it holds for, where its issuer does not say


def with_headers(headers: Mapping[str, str], seconds: float | None) -> Grant:
    return Grant(lambda request: request.headers.update(headers), seconds or Grant.seconds)


class Renewal:
    """Threads share one grant, and one attempt at the next."""

    def __init__(self, log_in: Callable[[], Grant], timeout: int) -> None:
        self._log_in, self._timeout = log_in, timeout
        self._changed = threading.Condition()
        self._grant: Grant | None = None
        self._problem: str | None = None
        self._trusted_until = self._next_attempt = self._next_refusal = 0.0

    def current(self) -> Grant:
        """Raises ValueError with the cause, which may hold a secret."""
        with self._changed:
            if (now := time.monotonic()) >= self._next_attempt:
                self._next_attempt, self._problem = now + self._timeout, None
                # A thread, since the libraries' own timeouts and retries add up to minutes.
                threading.Thread(target=self._renew, name="login", daemon=True).start()
            self._changed.wait_for(lambda: self._trusted() or self._problem, self._next_attempt - now)
            if grant := self._trusted():
                return grant
            raise ValueError(self._problem or f"no token came within {format_duration(self._timeout)}")

    def replaces(self, refused: Grant) -> bool:
        """Whether `current` will now give another grant than this one, which a server has refused."""
        with self._changed:
            if refused is self._grant and (now := time.monotonic()) >= self._next_refusal:
                self._grant, self._next_attempt, self._next_refusal = None, now, now + _PAUSE_AFTER_REFUSAL
            return refused is not self._grant

    def _trusted(self) -> Grant | None:
        return self._grant if time.monotonic() < self._trusted_until else None

    def _renew(self) -> None:
        try:
            grant = self._log_in()
        except Exception as error:  # each library has errors of its own
            with self._changed:
                self._problem = str(error) or type(error).__name__
                self._next_attempt = time.monotonic() + _PAUSE_AFTER_FAILURE
                self._changed.notify_all()
            return
        with self._changed:
            now, life = time.monotonic(), max(grant.seconds, _SHORTEST_LIFE)
            self._grant, self._trusted_until = grant, now + life * _TRUSTED_UNTIL
            self._next_attempt = now + life * _RENEWED_AT
            self._changed.notify_all()
