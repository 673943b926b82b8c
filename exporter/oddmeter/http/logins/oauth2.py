"""OAuth 2.0 by Authlib, over a session of ours, so that the token server is reached as any other is."""

from contextlib import suppress
from typing import Any

from authlib.integrations.requests_client import OAuth2Session
from authlib.oauth2.client import OAuth2Client
from authlib.oauth2.rfc7523 import JWTBearerGrant
from joserfc.jwk import RSAKey
from requests import Response

from oddmeter.config.endpoints import without_secrets
from oddmeter.config.logins import OAuth2
from oddmeter.config.schema import Endpoint
from oddmeter.http.redaction import Secrets
from oddmeter.http.renewal import Grant, with_headers
from oddmeter.http.session import Session


class _Refused(Exception):
    pass


def log_in(settings: OAuth2, endpoint: Endpoint, secrets: Secrets) -> Grant:
    server = Endpoint(
        url=settings.token_url,
        tls_config=settings.tls_config,
        proxy_url=settings.proxy_url,
        timeout=endpoint.timeout,
    )
    secret = secrets.read(settings.client_secret, settings.client_secret_file)
    form: dict[str, str] = {"grant_type": settings.grant_type}
    form |= {name: value.get_secret_value() for name, value in settings.endpoint_params.items()}
    if settings.signs:
        form["assertion"] = _assertion(settings, secrets)

    def fetch(method: str) -> Grant:
        with Session(server) as session:
            client = OAuth2Client(
                session, settings.client_id, secret, method, scope=" ".join(settings.scopes)
            )
            client.client_auth_class = OAuth2Session.client_auth_class
            client.register_compliance_hook("access_token_response", _accepted)
            token = client.fetch_token(without_secrets(settings.token_url), **form)
        if not token.get("access_token"):
            raise ValueError(f"{server.display_url} sent no access_token")
        bearer = f"Bearer {secrets.remember(token['access_token'])}"
        return with_headers({"Authorization": bearer}, float(token.get("expires_in") or 0))

    if not secret:
        return fetch("none")
    # Servers differ on where the secret goes, and Prometheus's configuration has no key to say.
    with suppress(_Refused):
        return fetch("client_secret_basic")
    return fetch("client_secret_post")


def _assertion(settings: OAuth2, secrets: Secrets) -> Any:
    key_id = settings.client_certificate_key_id
    return JWTBearerGrant.sign(
        RSAKey.import_key(
            secrets.read(settings.client_certificate_key, settings.client_certificate_key_file)
        ),
        issuer=settings.iss or settings.client_id,
        audience=settings.audience or settings.token_url,
        subject=settings.client_id,
        claims=settings.claims,
        header={"alg": settings.signature_algorithm} | ({"kid": key_id} if key_id else {}),
    )


def _accepted(response: Response) -> Response:
    if not response.ok:
        problem = f"{without_secrets(response.url)} answered HTTP {response.status_code}: {response.text}"
        raise _Refused(problem) if response.status_code in (400, 401, 403) else ValueError(problem)
    if not response.text.lstrip().startswith("{"):
        raise ValueError(f"{without_secrets(response.url)} did not answer with JSON; check token_url")
    return response
