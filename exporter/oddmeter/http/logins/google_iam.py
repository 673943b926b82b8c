"""Google Cloud, by google-auth."""

import time
from datetime import UTC

import google.auth
from google.auth.credentials import with_scopes_if_required
from google.auth.transport.requests import Request

from oddmeter.config.logins import GoogleIam
from oddmeter.config.schema import Endpoint, RemoteWrite
from oddmeter.http.redaction import Secrets
from oddmeter.http.renewal import Grant, with_headers


def log_in(settings: GoogleIam, endpoint: Endpoint, secrets: Secrets) -> Grant:
    # The scope comes afterwards, or the library would also look up a project, which takes another permission.
    file = settings.credentials_file
    found, _ = google.auth.load_credentials_from_file(file) if file else google.auth.default()
    access = "write" if isinstance(endpoint, RemoteWrite) else "read"
    credentials = with_scopes_if_required(found, [f"https://www.googleapis.com/auth/monitoring.{access}"])
    for name in ("refresh_token", "client_secret"):  # of a person's login
        secrets.remember(getattr(credentials, name, None) or "")
    credentials.refresh(Request())
    secrets.remember(credentials.token)
    headers: dict[str, str] = {}
    credentials.apply(headers)
    expiry = credentials.expiry
    return with_headers(headers, expiry and expiry.replace(tzinfo=UTC).timestamp() - time.time())
