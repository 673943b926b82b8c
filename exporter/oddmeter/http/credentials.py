"""An endpoint's secrets: where they are, and putting them on a request."""

import os.path
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, SecretStr

from oddmeter.config.schema import Endpoint, Grafana
from oddmeter.http.redaction import Secrets

_SHORTEST_SECRET_PARAMETER = 8  # most parameters are no secret: `dedup=true`


class Credentials:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.secrets = Secrets(_written_secrets(endpoint))

    def header(self) -> str | None:
        """The present value of `Authorization`. Raises OSError or ValueError if its file is unusable."""
        endpoint, url = self._endpoint, urlsplit(self._endpoint.url)
        if basic := endpoint.basic_auth:
            return self._basic(basic.username, self.secrets.read(basic.password, basic.password_file))
        if url.username:
            return self._basic(unquote(url.username), unquote(url.password or ""))
        if bearer := endpoint.authorization:
            return f"{bearer.type} {self._token(bearer.credentials, bearer.credentials_file)}"
        if isinstance(endpoint, Grafana) and (endpoint.token or endpoint.token_file):
            return f"Bearer {self._token(endpoint.token, endpoint.token_file)}"
        return None

    def absent_file(self) -> str | None:
        """Told by its key, since what stands in place of a file's name may be the secret itself."""
        for key, path in _settings(self._endpoint):
            if isinstance(path, Path) and not os.path.exists(path):  # noqa: PTH110 (takes a name of any length)
                nearest = next(filter(os.path.exists, path.absolute().parents))
                return f"{key} names no file; its path exists only as far as {nearest}"
        return None

    def _basic(self, username: str, password: str) -> str:
        self.secrets.remember(password or username)
        return "Basic " + self.secrets.remember(b64encode(f"{username}:{password}".encode()).decode())

    def _token(self, given: SecretStr | None, file: Path | None) -> str:
        token = self.secrets.read(given, file)
        if not (token and token.isascii() and token.isprintable()):
            raise ValueError(f"{file} must hold a token, on one line")
        return token


def _settings(section: BaseModel | dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The key and value of every setting, at any depth."""
    for key, value in dict(section).items():
        if isinstance(value, BaseModel | dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _written_secrets(endpoint: Endpoint) -> Iterator[str]:
    for _, value in _settings(endpoint):
        if isinstance(value, SecretStr):
            yield from (value.get_secret_value(), *value.get_secret_value().split()[1:])
    for url in (urlsplit(endpoint.url), urlsplit(endpoint.proxy_url or "")):
        yield unquote(url.password or url.username or "")
    parameters = [value for _, value in parse_qsl(urlsplit(endpoint.url).query)]
    for value in parameters + [value for values in endpoint.params.values() for value in values]:
        yield value if len(value) >= _SHORTEST_SECRET_PARAMETER else f"={value}"
