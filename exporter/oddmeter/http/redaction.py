"""Finding secrets in what a server says, however it encodes, wraps or shortens them."""

import base64
import functools
import html
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

from pydantic import SecretStr

_SHORTEST_SECRET = 4  # hiding shorter text would garble messages, and give the secret away by doing so
_PIECE = 8  # characters of a secret that are hidden wherever they stand together
_LAYERS = 3  # of escaping, as in a URL, in HTML, in JSON
_REMEMBERED = 32  # secrets that rotate, since a reply may quote one that has just been replaced
_EXAMINED = 4000  # characters at each end of a text
_QUOTED = 300  # characters at each end of a text

_ESCAPE = re.compile(r"(?<!\\)\\+(?:u([0-9a-f]{4})|x([0-9a-f]{2})|[nrt])", re.IGNORECASE)
# Libraries make and read these themselves, so we may never have seen them.
_JSON_WEB_TOKEN = re.compile(r"eyJ[\w-]+\.[\w.-]+")


class Secrets:
    def __init__(self, fixed: Iterable[str]) -> None:
        self._fixed = tuple(fixed)
        self._recent: deque[str] = deque(maxlen=_REMEMBERED)

    def read(self, given: SecretStr | None, file: Path | None) -> str:
        """A secret that a config holds, or names the file of."""
        if file:
            return self.remember(file.read_text("utf-8-sig", "replace").strip())
        return given.get_secret_value() if given else ""

    def remember(self, secret: str) -> str:
        if secret not in self._recent:
            self._recent.append(secret)
        return secret

    def hide(self, text: str) -> str:
        """Text from outside, made fit for a message: no secrets, one line, and short."""
        pieces = _pieces((*self._fixed, *self._recent))
        text = _JSON_WEB_TOKEN.sub("<secret>", _ends(text, _EXAMINED).replace("\0", ""))  # as of UTF-16
        # Escapes stay as the server wrote them, unless a secret was behind them.
        unescaped = _unescaped(text)
        masked = _masked(unescaped, pieces)
        words = (masked if masked != unescaped else _masked(text, pieces)).split()
        return _ends("".join(filter(str.isprintable, " ".join(words))), _QUOTED)


def _ends(text: str, length: int) -> str:
    return text if len(text) <= 2 * length else f"{text[:length]} ... {text[-length:]}"


def _unescaped(text: str) -> str:
    for _ in range(_LAYERS):
        text = _ESCAPE.sub(lambda found: chr(int(found[1] or found[2] or "20", 16)), text)
        text = unquote(html.unescape(text))
    return text


def _counts(character: str) -> bool:
    """Escaping adds backslashes, wrapping adds white space, and a form writes + for a space."""
    return character.isprintable() and character not in " +\\"


def _skeleton(text: str) -> str:
    return "".join(each.lower()[0] for each in text if _counts(each))


def _spellings(secret: str) -> Iterator[str]:
    content = secret.encode(errors="replace")
    yield from (secret, secret.upper(), _unescaped(secret), content.decode("latin-1"), content.hex())
    yield _unescaped(repr(content)[2:-1])
    for offset in range(3):  # within a longer text, base64 depends on where the secret starts
        for alphabet in (b"+/", b"-_"):
            encoded = base64.b64encode(bytes(offset) + content, alphabet).decode()
            yield encoded[-(-offset * 4 // 3) : (offset + len(content)) * 4 // 3]


@functools.lru_cache(8)
def _pieces(secrets: tuple[str, ...]) -> frozenset[str]:
    long_enough = (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
    skeletons = {_skeleton(spelling) for secret in long_enough for spelling in _spellings(secret)}
    return frozenset(
        each[at : at + _PIECE] for each in skeletons for at in range(max(len(each) - _PIECE, 0) + 1)
    )


def _masked(text: str, pieces: frozenset[str]) -> str:
    places = [at for at, each in enumerate(text) if _counts(each)]
    skeleton, secret = _skeleton(text), [False] * len(text)
    for length in range(_SHORTEST_SECRET - 1, _PIECE + 1):
        for at in range(len(skeleton) - length + 1):
            if skeleton[at : at + length] in pieces:
                first, end = places[at], places[at + length - 1] + 1
                secret[first:end] = [True] * (end - first)
    runs = groupby(zip(secret, text, strict=True), key=lambda pair: pair[0])
    return "".join("<secret>" if is_secret else "".join(each for _, each in run) for is_secret, run in runs)
