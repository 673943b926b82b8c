"""A requests session that follows an endpoint's settings, and nothing from the environment."""

from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter

from oddmeter import __version__
from oddmeter.config.endpoints import without_secrets
from oddmeter.config.schema import Endpoint
from oddmeter.http.credentials import Credentials
from oddmeter.http.transport import HttpError, Transport

_MAX_REPLY_BYTES = 32 * 2**20
_SILENCE_SECONDS = 30  # that a download survives
_EXAMINED_BYTES = 2**20  # of an unwanted reply
_STATUS_HINTS = {
    401: "check basic_auth, authorization or the other login, and any tenant header",
    403: "check what these credentials are allowed to do",
    404: "check the url and its path prefix",
    407: "check the user and password in proxy_url",
}


class Session(requests.Session):
    """Requests return a complete reply, of any status, or raise HttpError. Threads may share a session."""

    def __init__(self, endpoint: Endpoint, max_reply_bytes: int = _MAX_REPLY_BYTES) -> None:
        super().__init__()
        self.url = endpoint.display_url
        self.trust_env = False  # or ~/.netrc would replace our credentials
        self.max_redirects = 3
        self.headers["User-Agent"] = f"oddmeter/{__version__}"
        self.headers.update({name: value.get_secret_value() for name, value in endpoint.headers.items()})
        parameters: dict[str, list[str]] = {name: list(values) for name, values in endpoint.params.items()}
        for name, value in parse_qsl(urlsplit(endpoint.url).query):
            parameters.setdefault(name, []).append(value)
        self.params = parameters
        self._credentials = Credentials(endpoint)
        self._transport = Transport(endpoint, self._credentials, max_reply_bytes)

    def redact(self, text: str) -> str:
        """A server's text, made fit for a message: no secrets, one line, and short."""
        return self._credentials.secrets.hide(text)

    def describe(self, response: requests.Response, cause: str | None = None) -> str:
        """An unwanted reply as a message. `cause` stands in for its body."""
        body = response.content[:_EXAMINED_BYTES].decode(errors="replace").strip()
        cause = cause or ("an HTML page" if body.startswith("<") else body or response.reason)
        hint = _STATUS_HINTS.get(response.status_code)
        return f"HTTP {response.status_code}: {self.redact(cause)}" + (f"; {hint}" if hint else "")

    def get_adapter(self, url: str) -> HTTPAdapter:
        """Whatever else is mounted, every request keeps to the endpoint's limits."""
        return self._transport

    def close(self) -> None:
        self._transport.close()

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        """Never take credentials to another server, nor turn a write into a GET that seems to succeed."""
        if not (target := super().get_redirect_target(resp)):
            return None
        try:
            target = urljoin(resp.url, target)
            elsewhere = self.should_strip_auth(resp.url, target)  # type: ignore[no-untyped-call]
        except ValueError:
            raise HttpError(f"{self.url} redirects to an invalid address") from None
        if elsewhere or (resp.request.method != "GET" and resp.status_code not in (307, 308)):
            shown = self.redact(without_secrets(target))
            raise HttpError(f"{self.url} redirects to {shown}; check the url and the credentials")
        return target

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        try:
            return super().request(*arguments, **options)
        except requests.RequestException as error:
            raise HttpError(f"{self.url}: {self.redact(str(error))}") from None


def download(url: str) -> bytes:
    """A public file, which takes no credentials and may redirect anywhere."""
    try:
        response = requests.get(url, timeout=_SILENCE_SECONDS)
        response.raise_for_status()
    except requests.RequestException as error:
        raise HttpError(f"cannot download {url}: {error}") from None
    return response.content
