"""An endpoint's secrets: where they are, and putting them on a request."""

import functools
import importlib
import logging
import os.path
from base64 import b64encode
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, SecretStr
from requests import PreparedRequest

from oddmeter.config.logins import Login
from oddmeter.config.schema import Endpoint, Grafana
from oddmeter.http.redaction import Secrets
from oddmeter.http.renewal import Grant, Renewal

_SHORTEST_SECRET_PARAMETER = 8  # most parameters are no secret: `dedup=true`
_LIBRARY_LOGS = ("authlib", "azure", "botocore", "google", "msal")  # they quote token servers' replies


class Credentials:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.secrets = Secrets(_written_secrets(endpoint))
        self._renewal: Renewal | None = None
        for key, settings in endpoint:
            if isinstance(settings, Login):
                log_in = functools.partial(_log_in_with(key), settings, endpoint, self.secrets)
                self._renewal = Renewal(log_in, endpoint.timeout)

    def apply(self, request: PreparedRequest) -> Grant | None:
        """Raises OSError or ValueError if there are none to be had."""
        if self._renewal:
            grant = self._renewal.current()
            grant.sign(request)
            return grant
        if header := self._header():
            request.headers["Authorization"] = header
        return None

    def replaces(self, refused: Grant | None) -> bool:
        return bool(refused and self._renewal and self._renewal.replaces(refused))

    def _header(self) -> str | None:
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


def _log_in_with(key: str) -> Callable[..., Grant]:
    """Imported only now, as its library is optional, and slow to load."""
    log_in: Callable[..., Grant] = importlib.import_module(f"oddmeter.http.logins.{key}").log_in
    for name in _LIBRARY_LOGS:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    return log_in


def _settings(section: BaseModel | dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The key and value of every setting, at any depth."""
    for key, value in dict(section).items():
        if isinstance(value, BaseModel | dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _written_secrets(endpoint: Endpoint) -> Iterator[str]:
    parameters = [value for values in endpoint.params.values() for value in values]
    for key, value in _settings(endpoint):
        if isinstance(value, SecretStr):
            yield from (value.get_secret_value(), *value.get_secret_value().split()[1:])
        elif key.endswith("url") and isinstance(value, str):
            url = urlsplit(value)
            yield unquote(url.password or url.username or "")
            parameters += [each for _, each in parse_qsl(url.query)]
    for parameter in parameters:
        yield parameter if len(parameter) >= _SHORTEST_SECRET_PARAMETER else f"={parameter}"
