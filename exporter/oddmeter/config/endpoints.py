"""The servers that oddmeter talks to, spelt as in Prometheus's own configuration."""

import re
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from oddmeter import promql
from oddmeter.config.auth import (
    Authorization,
    BasicAuth,
    HeaderName,
    HeaderValue,
    TlsConfig,
    Url,
    at_most_one,
)
from oddmeter.config.logins import AzureAd, GoogleIam, OAuth2, SigV4
from oddmeter.config.values import ConfigPath, Duration, LabelName, Period, Several, Size, Text
from oddmeter.config.watch_parts import SourceLabel
from oddmeter_models.options import Options


def without_secrets(url: str) -> str:
    """Without its credentials and parameters: the only form of a URL to show or log."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class Endpoint(Options):
    """How to reach a server."""

    url: Url = Field(repr=False)
    """The server's address, with any path prefix."""
    basic_auth: BasicAuth | None = None
    """A user name and password."""
    authorization: Authorization | None = None
    """A bearer token."""
    oauth2: OAuth2 | None = None
    """Tokens from an OAuth 2.0 server."""
    sigv4: SigV4 | None = None
    """Signatures for Amazon's managed Prometheus."""
    azuread: AzureAd | None = None
    """Tokens for Azure Monitor's."""
    google_iam: GoogleIam | None = None
    """Tokens for Google's."""
    tls_config: TlsConfig = TlsConfig()
    """A private certificate authority, or a client certificate."""
    headers: dict[HeaderName, HeaderValue] = Field({})
    """Headers for every request, such as `X-Scope-OrgID`. Their values are treated as secrets."""
    params: dict[str, Several[str]] = Field({}, repr=False)
    """URL parameters for every request."""
    proxy_url: Url | None = Field(None, repr=False)
    """An HTTP proxy. Proxy variables in the environment are ignored."""
    timeout: Period = 30
    """The longest that one request may take, up to the last byte of its reply."""

    @property
    def display_url(self) -> str:
        return without_secrets(self.url).rstrip("/")

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        at_most_one(**self._logins())
        return self

    def _logins(self) -> dict[str, object]:
        return {
            "a user in its url": urlsplit(self.url).username,
            "basic_auth": self.basic_auth,
            "authorization": self.authorization,
            "oauth2": self.oauth2,
            "sigv4": self.sigv4,
            "azuread": self.azuread,
            "google_iam": self.google_iam,
            "an Authorization header": "authorization" in map(str.lower, self.headers),
        }


class Prometheus(Endpoint):
    """The server to read from: Prometheus, or anything with its query API."""

    timeout: Period = 60
    """The longest that one request may take, up to the last byte of its reply."""
    delay: Duration = 30
    """How old a point must be before it is read, so that late samples have arrived."""
    max_concurrent_queries: int = Field(4, ge=1, le=64)
    """Queries that each shard runs at a time for scoring. Training adds up to as many."""
    max_response_size: Size = Field("256MiB", validate_default=True)
    """The largest reply to accept. A range whose reply is larger is read in parts."""
    compression: bool = False
    """Ask for gzip. Replies shrink about threefold, but cost Prometheus up to ten times the CPU."""
    find_gaps: bool = True
    """Look for gaps in Prometheus's own scrapes, and leave the points that they touch unscored."""
    heartbeat: Text = "up"
    """The selector by which they are found. It has a sample at every scrape, even a failed one."""
    server_labels: Several[SourceLabel] = ("cluster", "prometheus")
    """The labels that tell apart the Prometheus servers behind `url`, each of which has its own gaps."""

    @field_validator("heartbeat")
    @classmethod
    def _is_selector(cls, heartbeat: str) -> str:
        promql.label_filter(heartbeat)
        return heartbeat

    @field_validator("url")
    @classmethod
    def _is_base(cls, url: str) -> str:
        if re.search(r"/(api/v1(/query(_range)?)?|graph)/?$", urlsplit(url).path):
            raise ValueError("must be the server's base address; remove /api/v1... or /graph from its end")
        return url

    def settled(self, now: float, step: int) -> int:
        """The first point on the grid of `step` that is too young to read at `now`."""
        return int(now - self.delay) // step * step + step


class RemoteWrite(Endpoint):
    """Where to push scores; `/metrics` serves them either way. Auth, TLS and proxy are as in `prometheus`."""

    url: Url = Field(repr=False)
    """The receiver's full address, such as `http://prometheus:9090/api/v1/write`."""
    max_pending_samples: int = Field(5_000_000, ge=1)
    """Samples to queue while the receiver is away. Beyond this the oldest are dropped, and counted."""
    external_labels: dict[LabelName, str] = Field({})
    """Labels for every written series that lacks them. Give each of two replicas its own `replica`."""
    quiet_interval: Duration | None = None
    """How often a quiet series' value, band and other details are written; `0s` is at every step.

    Left out, it is 4m, less any `delay` over 30s, in watches of over 1,000 series, and `0s` in others.
    """


class Grafana(Endpoint):
    """Where dashboards go, and feedback comes from. Auth, TLS and proxy are as in `prometheus`."""

    url: Url = Field(repr=False)
    """Grafana's address, with any path prefix."""
    token: HeaderValue | None = None
    """A service account's token."""
    token_file: ConfigPath | None = None
    """A file that holds the token. It is read for each request, so it may rotate."""
    write_episodes: bool = False
    """Write each incident that paged, and each alert of one series, to Grafana as an annotation."""
    change_tags: Several[Text] = ("deploy", "deployment", "release", "rollout")
    """An annotation with one of these tags marks a change to what its other tags name."""
    change_warm_up: Duration = 600
    """How long the changed thing may be off before it pages, as `warm_up` in `changes`."""
    poll_interval: Period = 60
    """How often to look for new annotations."""

    def _logins(self) -> dict[str, object]:
        return {**super()._logins(), "token": self.token, "token_file": self.token_file}
