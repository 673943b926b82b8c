"""The logins that need a library of their own, spelt as in Prometheus's configuration."""

from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, SecretStr, model_validator

from oddmeter.config.auth import TlsConfig, Url, at_most_one
from oddmeter.config.values import ConfigPath, Several, Text
from oddmeter_models.options import Options


class Login(Options):
    _extra: ClassVar[str]  # of pip
    _library: ClassVar[str]

    @model_validator(mode="after")
    def _is_installed(self) -> Self:
        if not (find_spec(self._library.partition(".")[0]) and find_spec(self._library)):
            raise ValueError(
                f"needs {self._library}, which is not installed; "
                f"in your clone of oddmeter, run pip install '.[{self._extra}]'"
            )
        return self


class SigV4(Login):
    """AWS Signature Version 4. What is left out is found as AWS's own tools find it, so `{}` may do."""

    _extra, _library = "sigv4", "botocore"

    region: str | None = None
    """The region of the workspace."""
    access_key: str | None = None
    """The id of an access key."""
    secret_key: SecretStr | None = None
    """The secret of that key."""
    profile: str | None = None
    """A profile in AWS's configuration files."""
    role_arn: str | None = None
    """A role to assume."""
    external_id: SecretStr | None = None
    """What the role's trust policy asks for."""
    session_name: Text = "oddmeter"
    """The name of the role's session."""
    tags: dict[str, str] = Field({})
    """Tags for the role's session."""
    use_fips_sts_endpoint: bool = False
    """Assume roles through the FIPS endpoint."""
    service_name: Text = "aps"
    """The service to sign for."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.access_key) != bool(self.secret_key):
            raise ValueError("needs both access_key and secret_key, or neither")
        if (self.external_id or self.tags) and not self.role_arn:
            raise ValueError("external_id and tags need a role_arn")
        return self


class OAuth2(Login):
    """OAuth 2.0. Its files are read for each token, so they may rotate."""

    _extra, _library = "oauth2", "authlib"

    client_id: Text
    """The client's name."""
    token_url: Url = Field(repr=False)
    """Where tokens come from."""
    client_secret: SecretStr | None = None
    """The client's secret itself."""
    client_secret_file: ConfigPath | None = None
    """A file that holds the secret."""
    scopes: Several[Text] = ()
    """The scopes to ask for."""
    endpoint_params: dict[str, SecretStr] = Field({})
    """More parameters for the token request, such as `audience`. Their values are treated as secrets."""
    tls_config: TlsConfig = TlsConfig()
    """TLS for `token_url`."""
    proxy_url: Url | None = Field(None, repr=False)
    """An HTTP proxy for `token_url`."""
    grant_type: Literal["client_credentials", "urn:ietf:params:oauth:grant-type:jwt-bearer"] = (
        "client_credentials"
    )
    """Whether the client shows its secret, or a JWT that it signs. The keys below are for the latter."""
    client_certificate_key: SecretStr | None = None
    """The RSA key to sign with, in PEM."""
    client_certificate_key_file: ConfigPath | None = None
    """A file that holds that key."""
    client_certificate_key_id: str | None = None
    """The JWT's `kid`."""
    signature_algorithm: Literal["RS256", "RS384", "RS512"] = "RS256"
    """The JWT's `alg`."""
    iss: str | None = None
    """The JWT's issuer, if not `client_id`."""
    audience: str | None = None
    """The JWT's audience, if not `token_url`."""
    claims: dict[str, str] = Field({})
    """More claims for the JWT."""

    @property
    def signs(self) -> bool:
        return self.grant_type != "client_credentials"

    @model_validator(mode="after")
    def _has_one_proof(self) -> Self:
        keys = {
            "client_certificate_key": self.client_certificate_key,
            "client_certificate_key_file": self.client_certificate_key_file,
        }
        at_most_one(client_secret=self.client_secret, client_secret_file=self.client_secret_file, **keys)
        if self.signs != any(keys.values()):
            raise ValueError("the grant_type jwt-bearer and client_certificate_key(_file) need each other")
        if self.audience and not self.signs:
            raise ValueError("audience is for a JWT; write endpoint_params: {audience: ...}")
        return self


class ManagedIdentity(Options):
    """The identity of the Azure machine that oddmeter runs on."""

    client_id: str | None = None
    """That of a user-assigned identity. Left out, the system-assigned one is used."""


class WorkloadIdentity(Options):
    """A Kubernetes service account that is federated with an application."""

    client_id: Text
    """The application's id."""
    tenant_id: Text
    """Its tenant."""
    token_file_path: ConfigPath = Path("/var/run/secrets/azure/tokens/azure-identity-token")
    """The service account's token."""


class AzureOAuth(Options):
    """An application with a secret."""

    client_id: Text
    """The application's id."""
    client_secret: SecretStr
    """Its secret."""
    tenant_id: Text
    """Its tenant."""


class AzureSdk(Options):
    """Whatever Azure's own tools find: environment variables, the pod's or machine's identity, `az login`."""

    tenant_id: str | None = None
    """The tenant to ask for a token."""


class AzureAd(Login):
    """Microsoft Entra ID, with one of its four kinds of identity."""

    _extra, _library = "azuread", "azure.identity"

    cloud: Literal["AzurePublic", "AzureChina", "AzureGovernment"] = "AzurePublic"
    """Where the workspace is."""
    managed_identity: ManagedIdentity | None = None
    """The machine's identity."""
    workload_identity: WorkloadIdentity | None = None
    """The pod's identity."""
    oauth: AzureOAuth | None = None
    """An application's secret."""
    sdk: AzureSdk | None = None
    """Whatever Azure's own tools find."""
    scope: str | None = None
    """The token's scope, if not Azure Monitor's for queries or, under `remote_write`, for ingestion."""

    @model_validator(mode="after")
    def _has_one_identity(self) -> Self:
        identities = {name: value for name, value in self if isinstance(value, Options)}
        at_most_one(**identities)
        if not identities:
            raise ValueError("needs managed_identity, workload_identity, oauth or sdk; an empty one is {}")
        return self


class GoogleIam(Login):
    """Google Cloud. With `{}`, the application default credentials are used, such as a workload identity."""

    _extra, _library = "google-iam", "google.auth"

    credentials_file: ConfigPath | None = None
    """A service account's key, or the configuration of a federated identity, in JSON."""
