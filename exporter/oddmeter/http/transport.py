"""One request and its whole reply, within limits of time and size."""

import ssl
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter

from oddmeter.config.durations import format_duration
from oddmeter.config.schema import Endpoint
from oddmeter.errors import OddmeterError
from oddmeter.http.credentials import Credentials
from oddmeter.http.deadline import Deadline, cuttable
from oddmeter.http.renewal import Grant

_CHUNK_BYTES = 2**20
_CONNECT_SECONDS = 10
_POOL_SIZE = 64

# grafana-client's dependencies swap urllib3 for a fork that speaks HTTP/2 and 3. Those put many requests
# on one connection, so cutting off a slow one would fail the others too.
_NEWER_PROTOCOLS = {each for each in getattr(urllib3, "HttpVersion", ()) if each.name != "h11"}


class HttpError(OddmeterError):
    """No usable reply came."""


class TimedOut(HttpError):
    pass


class TooLarge(HttpError):
    pass


class Transport(HTTPAdapter):
    def __init__(self, endpoint: Endpoint, credentials: Credentials, max_reply_bytes: int) -> None:
        super().__init__(pool_maxsize=_POOL_SIZE)
        self._endpoint, self._credentials, self._max_reply_bytes = endpoint, credentials, max_reply_bytes
        tls, proxy = endpoint.tls_config, endpoint.proxy_url
        self._options: dict[str, Any] = {
            "timeout": (min(_CONNECT_SECONDS, endpoint.timeout), endpoint.timeout),
            "verify": not tls.insecure_skip_verify and (str(tls.ca_file) if tls.ca_file else True),
            "cert": tls.cert_file and (str(tls.cert_file), str(tls.key_file or tls.cert_file)),
            "proxies": {"all": proxy.replace("\\", "%5C")} if proxy else {},  # or a password would end there
        }

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        grant = self._authorize(request)
        response = self._exchange(request)
        if response.status_code in (401, 403) and self._credentials.replaces(grant):
            self._authorize(request)
            return self._exchange(request)
        return response

    def _authorize(self, request: requests.PreparedRequest) -> Grant | None:
        try:
            return self._credentials.apply(request)
        except (OSError, ValueError) as error:
            cause = self._credentials.absent_file() or self._credentials.secrets.hide(str(error))
            raise HttpError(f"cannot get the credentials for {self._endpoint.display_url}: {cause}") from None

    def _exchange(self, request: requests.PreparedRequest) -> requests.Response:
        url, timeout = self._endpoint.display_url, self._endpoint.timeout
        with Deadline(timeout) as deadline:
            try:
                response = self._read(super().send(request, stream=True, **self._options))
            except (OSError, ValueError) as error:
                if not (deadline.passed or isinstance(error, requests.ReadTimeout)):
                    raise HttpError(f"cannot reach {url}: {self._explain(error)}") from None
            else:
                if not deadline.passed:
                    return response
        raise TimedOut(f"{url} gave no complete reply within its timeout of {format_duration(timeout)}")

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        name = self._endpoint.tls_config.server_name
        return host, {**pool, "server_hostname": name} if name and host["scheme"] == "https" else pool

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        pool.ConnectionCls = cuttable(type(pool).ConnectionCls)
        if _NEWER_PROTOCOLS:
            pool.conn_kw["disabled_svn"] = set(_NEWER_PROTOCOLS)
        if pool.scheme == "https" and (ca_file := self._endpoint.tls_config.ca_file):
            # The fork remembers authorities by their file's name, and would miss a rotation.
            pool.ca_cert_data = ca_file.read_text("ascii", "ignore")
        return pool

    def _explain(self, error: Exception) -> str:
        about_a_file = isinstance(error, OSError) and not isinstance(error, requests.RequestException)
        absent = self._credentials.absent_file() if about_a_file else None
        return absent or self._credentials.secrets.hide(_first_cause(error))

    def _read(self, response: requests.Response) -> requests.Response:
        chunks, size = [], 0
        with response:
            for chunk in response.iter_content(_CHUNK_BYTES):
                chunks.append(chunk)
                if (size := size + len(chunk)) > self._max_reply_bytes:
                    limit = f"{self._max_reply_bytes:,} bytes"
                    raise TooLarge(
                        f"the reply from {self._endpoint.display_url} is over the limit of {limit}"
                    )
        response._content = b"".join(chunks)
        return response


def _first_cause(error: BaseException) -> str:
    """The errors wrapped around it repeat the whole URL."""
    proxy = "its proxy failed: " if isinstance(error, requests.exceptions.ProxyError) else ""
    while cause := error.__cause__ or error.__context__:
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); set tls_config.ca_file or server_name"
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error}); check http against https, and the files in tls_config"
    if isinstance(error, UnicodeEncodeError):  # its text has a character of the password
        return f"a name or password cannot be sent as {error.encoding}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return proxy + (getattr(error, "strerror", None) or str(error) or type(error).__name__)
