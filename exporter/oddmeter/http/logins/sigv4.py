"""AWS Signature Version 4, by botocore."""

import os
from urllib.parse import urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.session import Session
from requests import PreparedRequest

from oddmeter.config.logins import SigV4
from oddmeter.config.schema import Endpoint
from oddmeter.http.redaction import Secrets
from oddmeter.http.renewal import Grant


def log_in(settings: SigV4, _: Endpoint, secrets: Secrets) -> Grant:
    session = open_session(settings)
    if not (found := session.get_credentials()):
        raise ValueError("found no AWS credentials; give the pod a role, or set sigv4.profile or access_key")
    keys = found.get_frozen_credentials()
    secrets.remember(keys.token or "")
    if settings.role_arn:
        keys = _assume_role(session, settings)
        secrets.remember(keys.token)
    signer = SigV4Auth(keys, settings.service_name, session.get_config_variable("region"))
    return Grant(lambda request: _sign(request, signer))


def open_session(settings: SigV4) -> Session:
    session = Session(profile=settings.profile or None)
    region = settings.region or os.environ.get("AWS_REGION") or session.get_config_variable("region")
    if not region:
        raise ValueError("found no AWS region; set sigv4.region")
    session.set_config_variable("region", region)
    if settings.use_fips_sts_endpoint:
        session.set_config_variable("use_fips_endpoint", True)
    if settings.secret_key:
        session.set_credentials(settings.access_key, settings.secret_key.get_secret_value())
    return session


def _assume_role(session: Session, settings: SigV4) -> Credentials:
    asked: dict[str, object] = {"RoleArn": settings.role_arn, "RoleSessionName": settings.session_name}
    if settings.tags:
        asked["Tags"] = [{"Key": key, "Value": value} for key, value in settings.tags.items()]
    if settings.external_id:
        asked["ExternalId"] = settings.external_id.get_secret_value()
    given = session.create_client("sts").assume_role(**asked)["Credentials"]
    return Credentials(given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"])


def _sign(request: PreparedRequest, signer: SigV4Auth) -> None:
    # botocore signs the query as it stands, while AWS checks it with each space as %20.
    url = urlsplit(request.url or "")
    request.url = url._replace(query=url.query.replace("+", "%20")).geturl()
    # These must be signed. Others are not, since a proxy may change them.
    headers = {
        name: value for name, value in request.headers.items() if name.lower().startswith(("host", "x-amz-"))
    }
    signed = AWSRequest(request.method, request.url, headers, request.body)
    signer.add_auth(signed)
    request.headers.update(signed.headers)
