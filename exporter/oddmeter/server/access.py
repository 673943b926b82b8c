"""Who may read what, and under which path."""

import hashlib
import hmac
import threading
from collections.abc import Callable, Iterable
from urllib.parse import unquote, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import bcrypt
from flask import Response, redirect, request

from oddmeter.config.web import SHARD_HEADER, Web

CHECKS_AT_ONCE = 4  # that may wait for bcrypt, which runs one at a time so that guessing starves nothing
_PROBES = ("/-/healthy", "/-/ready")
_LONGEST_PASSWORD = 72  # bytes; bcrypt has always ignored the rest


class Authenticator:
    def __init__(self, web: Callable[[], Web]) -> None:
        self._web = web
        self._accepted: set[bytes] = set()  # digests, so that bcrypt is paid for once
        self._queue, self._turn = threading.Semaphore(CHECKS_AT_ONCE), threading.Lock()

    def check(self) -> Response | None:
        """A refusal of the request at hand, or None."""
        web = self._web()
        if not web.basic_auth_users or request.path in _PROBES:
            return None
        if request.path == "/metrics" and web.open_metrics:
            return None
        if request.path.startswith("/-/shard/"):
            return None if _is_shard(web) else Response("The shards' basic_auth_users differ\n", 403)
        login = request.authorization
        if not login or login.type != "basic":
            return _challenge()
        return self._check_password(
            web, login.username or "", (login.password or "").encode()[:_LONGEST_PASSWORD]
        )

    def _check_password(self, web: Web, user: str, password: bytes) -> Response | None:
        users = web.basic_auth_users
        # An unknown user takes as long to refuse as a wrong password.
        stored = users.get(user, next(iter(users.values()))).get_secret_value().encode()
        digest = hashlib.sha256(stored + password).digest()
        if user in users and digest in self._accepted:
            return None
        if not self._queue.acquire(blocking=False):
            return Response("Too many logins at once\n", 429, {"Retry-After": "1"})
        try:
            with self._turn:
                is_right = bcrypt.checkpw(password, stored) and user in users
        finally:
            self._queue.release()
        if not is_right:
            return _challenge()
        self._accepted.add(digest)
        return None


def _is_shard(web: Web) -> bool:
    """One user in common is enough, so that shards stay together while another is added or removed."""
    theirs, ours = (
        each.get(SHARD_HEADER, "").encode().split() for each in (request.headers, web.shard_headers)
    )
    return any(hmac.compare_digest(one, other) for one in theirs for other in ours)


def _challenge() -> Response:
    return Response("Unauthorized\n", 401, {"WWW-Authenticate": 'Basic realm="oddmeter", charset="UTF-8"'})


def under_prefix(app: WSGIApplication, web: Callable[[], Web]) -> WSGIApplication:
    """Serves the pages, and only those, under the path of `external_url` too."""

    def prefixed(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        written = urlsplit(web().external_url or "").path
        prefix, path = unquote(written, "latin-1"), environ["PATH_INFO"]
        if prefix and path == prefix:
            return redirect(f"{written}/")(environ, start_response)
        if path == f"{prefix}/" or path.startswith((f"{prefix}/api/", f"{prefix}/static/")):
            environ["PATH_INFO"] = path.removeprefix(prefix)
        return app(environ, start_response)

    return prefixed
