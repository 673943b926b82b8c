"""Microsoft Entra ID, by azure-identity."""

import os
import time
from typing import Any

from azure import identity

from oddmeter.config.logins import AzureAd
from oddmeter.config.schema import Endpoint, RemoteWrite
from oddmeter.http.redaction import Secrets
from oddmeter.http.renewal import Grant, with_headers

_CLOUDS = {  # where to log in, and Azure Monitor's domain
    "AzurePublic": (identity.AzureAuthorityHosts.AZURE_PUBLIC_CLOUD, "monitor.azure.com"),
    "AzureChina": (identity.AzureAuthorityHosts.AZURE_CHINA, "monitor.azure.cn"),
    "AzureGovernment": (identity.AzureAuthorityHosts.AZURE_GOVERNMENT, "monitor.azure.us"),
}


def log_in(settings: AzureAd, endpoint: Endpoint, secrets: Secrets) -> Grant:
    authority, domain = _CLOUDS[settings.cloud]
    audience = f"https://{domain}/" if isinstance(endpoint, RemoteWrite) else f"https://prometheus.{domain}"
    secrets.remember(os.environ.get("AZURE_CLIENT_SECRET", ""))
    with _credential(settings, os.environ.get("AZURE_AUTHORITY_HOST") or authority, endpoint) as credential:
        tenant = settings.sdk.tenant_id if settings.sdk else None
        token = credential.get_token(settings.scope or f"{audience}/.default", tenant_id=tenant or None)
    bearer = f"Bearer {secrets.remember(token.token)}"
    return with_headers({"Authorization": bearer}, token.expires_on - time.time())


def _credential(settings: AzureAd, authority: str, endpoint: Endpoint) -> Any:
    options: dict[str, Any] = {"connection_timeout": endpoint.timeout, "read_timeout": endpoint.timeout}
    if machine := settings.managed_identity:
        return identity.ManagedIdentityCredential(client_id=machine.client_id or None, **options)
    # The operator chose the authority, and Azure's public cloud may be out of reach to vouch for it.
    options |= {"authority": authority, "disable_instance_discovery": True}
    if pod := settings.workload_identity:
        return identity.WorkloadIdentityCredential(**pod.model_dump(mode="json"), **options)
    if application := settings.oauth:
        secret = application.client_secret.get_secret_value()
        return identity.ClientSecretCredential(
            application.tenant_id, application.client_id, secret, **options
        )
    if settings.sdk and (tenant := settings.sdk.tenant_id):
        options |= {"workload_identity_tenant_id": tenant, "additionally_allowed_tenants": [tenant]}
    return identity.DefaultAzureCredential(**options)
