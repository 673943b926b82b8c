"""Why a read failed, by what can be done about it."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from oddmeter.errors import OddmeterError

_TIMEOUTS_SURVIVED = 3  # by a long read; each costs the server a whole timeout

Result = TypeVar("Result")


class Unavailable(OddmeterError):
    """The server gave no complete answer. The same read may work later."""


class TooSlow(Unavailable):
    """No answer came in time: the server is stuck, or the read was too large for it."""


class NotOffered(Unavailable):
    """The server has no such part of the API, or is not the one that was meant."""


class TooExpensive(OddmeterError):
    """The read is over a limit of the server's, or of ours. A smaller one may work."""


class Crowded(OddmeterError):
    """So many entities have a point in the range that its frame would be larger than the reader allowed."""

    def __init__(self, entities: int) -> None:
        super().__init__(f"{entities:,} series are too many to read at once")
        self.entities = entities


class BadQuery(OddmeterError):
    """The query, or what it returns, is wrong. Only a change to the watch helps."""


class Refused(BadQuery):
    """By the server. Each words its limits in its own way, so only a shorter range can rule those out."""


def despite_timeouts(read: Callable[[], Result]) -> Result:
    """After a timeout a source asks in smaller slices, so the same read may well succeed."""
    for _ in range(_TIMEOUTS_SURVIVED):
        with suppress(TooSlow):
            return read()
    return read()
