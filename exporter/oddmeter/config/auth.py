"""The address, credentials and TLS settings of an endpoint."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from oddmeter.config.values import ConfigPath
from oddmeter_models.options import Options


def _url(url: str) -> str:
    # No message quotes the URL, which may hold a password.
    url = url.strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", url):
        raise ValueError("not an HTTP URL; write it like http://prometheus:9090")
    if "@" in parts.path + parts.query + parts.fragment:
        raise ValueError("has an @ after its host; percent-encode it, or move the password to basic_auth")
    if "&" in parts.path:
        raise ValueError("has an & in its path; start its parameters with ?, or write %26")
    return url


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("not a valid name for an HTTP header")
    return name


def _header_value(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("must be one line of ASCII text")
    return SecretStr(value)


def at_most_one(**settings: object) -> None:
    given = [name for name, value in settings.items() if value]
    if len(given) > 1:
        raise ValueError(f"has both {given[0]} and {given[1]}; keep one")


Url = Annotated[str, AfterValidator(_url)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[SecretStr, AfterValidator(_header_value)]


class BasicAuth(Options):
    """HTTP basic authentication."""

    username: str
    """The user's name."""
    password: SecretStr | None = None
    """The password itself."""
    password_file: ConfigPath | None = None
    """A file that holds the password. It is read for each request, so it may rotate."""

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        at_most_one(password=self.password, password_file=self.password_file)
        return self


class Authorization(Options):
    """The `Authorization` header."""

    type: str = Field("Bearer", pattern=r"^[\w.-]+$")
    """The scheme that comes before the credentials."""
    credentials: HeaderValue | None = None
    """The token itself."""
    credentials_file: ConfigPath | None = None
    """A file that holds the token. It is read for each request, so it may rotate."""

    @model_validator(mode="after")
    def _one_token(self) -> Self:
        at_most_one(credentials=self.credentials, credentials_file=self.credentials_file)
        if not (self.credentials or self.credentials_file):
            raise ValueError("needs credentials or credentials_file")
        return self


class TlsConfig(Options):
    """TLS. Files are read for each new connection, so they may rotate."""

    ca_file: ConfigPath | None = None
    """Certificate authorities to trust, in PEM, in place of the usual public ones."""
    cert_file: ConfigPath | None = None
    """A client certificate, for mutual TLS."""
    key_file: ConfigPath | None = None
    """The key of the client certificate, unless `cert_file` holds it too."""
    server_name: str | None = None
    """The name to expect on the server's certificate, if not the host in the URL."""
    insecure_skip_verify: bool = False
    """Accept any certificate."""

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("has key_file but no cert_file")
        return self
