"""Credentials, TLS and proxies. One session serves reading, remote write and Grafana."""

import base64
import select
import shutil
import socket

import pytest
import trustme

from oddmeter.config.load import build
from oddmeter.config.schema import Endpoint, Grafana
from oddmeter.http import HttpError, Session
from oddmeter.sources.errors import Unavailable
from tests.sources.reading import open_source, past, read
from tests.support import faults

SECRET = "hunter2-secret"


def session(url, model=Endpoint, **settings):
    return Session(build(model, url=url, **settings))


def read_one(server, settings):
    return read(open_source(server, settings, query="vector(1)"), past(1)).labels == [{}]


def with_tls(server, **changes):
    return server.access | {"tls_config": server.access["tls_config"] | changes}


@pytest.mark.parametrize(
    "changes", [{}, {"server_name": "prometheus.test"}, {"ca_file": None, "insecure_skip_verify": True}]
)
@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_tls_client_certificate_password_and_prefix_together(secured_prometheus, changes):
    assert read_one(secured_prometheus, with_tls(secured_prometheus, **changes))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"ca_file": None}, "certificate is not trusted"),
        ({"server_name": "other.test"}, "other.test"),
        ({"cert_file": None, "key_file": None}, "cannot reach"),
        (
            {"ca_file": "/absent/ca.pem"},
            "tls_config.ca_file names no file; its path exists only as far as /$",
        ),
        ({"key_file": __file__}, "the files in tls_config"),
    ],
)
def test_tls_that_is_wrong(secured_prometheus, changes, words):
    http = session(secured_prometheus.url, **with_tls(secured_prometheus, **changes))
    with pytest.raises(HttpError, match=words):
        http.get(http.url + "/-/ready")


def test_requests_share_no_connection_though_the_server_offers_http_2(secured_prometheus):
    """Or the deadline of one would cut off the others."""
    http = session(secured_prometheus.url, **secured_prometheus.access)
    assert http.get(http.url + "/-/ready").raw.version == 11


def test_a_password_file_may_rotate(secured_prometheus, tmp_path):
    file = tmp_path / "password"
    login = {"basic_auth": {"username": secured_prometheus.username, "password_file": file}}
    source = open_source(secured_prometheus, secured_prometheus.access | login, query="vector(1)")
    file.write_text("expired")
    with pytest.raises(Unavailable, match="HTTP 401"):
        read(source, past(1))
    file.write_text(secured_prometheus.password + "\r\n", "utf-8-sig")
    assert read(source, past(1)).labels


@pytest.mark.parametrize("rotated", [["ca_file"], ["cert_file", "key_file"]])
def test_certificate_files_may_rotate(secured_prometheus, tmp_path, rotated):
    stranger = trustme.CA().issue_cert("other.test").private_key_and_cert_chain_pem
    for name in rotated:
        stranger.write_to_path(tmp_path / name)
    http = session(
        secured_prometheus.url, **with_tls(secured_prometheus, **{n: tmp_path / n for n in rotated})
    )
    with pytest.raises(HttpError):
        http.get(http.url + "/-/ready")
    for name in rotated:
        shutil.copyfile(getattr(secured_prometheus, name), tmp_path / name)
    assert http.get(http.url + "/-/ready").ok


def test_a_token_file_is_read_for_each_request(fault_server, tmp_path):
    server, file = fault_server(), tmp_path / "token"
    bearer = session(server.url, authorization={"credentials_file": file})
    grafana = session(server.url, Grafana, token_file=file)
    with pytest.raises(HttpError, match=r"cannot get the credentials.*credentials_file names no file"):
        bearer.get(server.url)
    for token in ("first", "second"):
        file.write_text(token + "\n")
        for http in (bearer, grafana):
            assert http.get(server.url).request.headers["Authorization"] == f"Bearer {token}"
    file.write_text(f"{SECRET}\nHost: other")
    with pytest.raises(HttpError, match="on one line") as caught:
        bearer.get(server.url)
    assert SECRET not in str(caught.value)


def test_headers_parameters_and_a_login_in_the_url(fault_server):
    server = fault_server()
    url = server.url.replace("//", "//me:p%40ss@") + "/prefix/?tenant=a"
    http = session(url, headers={"X-Scope-OrgID": "shop"}, params={"dedup": "true", "label": ["b", "c"]})
    http.get(http.url + "/api")
    (request,) = server.requests
    assert request.path == "/prefix/api?dedup=true&label=b&label=c&tenant=a"
    assert request.headers["X-Scope-OrgID"] == "shop"
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()


def test_netrc_and_proxy_variables_are_ignored(fault_server, tmp_path, monkeypatch):
    server, proxy = fault_server(), fault_server()
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other")
    for name, value in {"NETRC": tmp_path / "netrc", "http_proxy": proxy.url, "no_proxy": ""}.items():
        monkeypatch.setenv(name, str(value))
    session(server.url).get(server.url)
    assert "Authorization" not in server.requests[0].headers
    assert not proxy.requests


def test_through_a_proxy(prometheus, fault_server):
    proxy = fault_server(prometheus.url)
    assert read_one(prometheus, {"proxy_url": proxy.url.replace("//", "//me:pass@")})
    assert proxy.requests[0].path.startswith(prometheus.url)
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic bWU6cGFzcw=="


def test_tls_through_a_proxy(secured_prometheus, fault_server):
    def tunnel(request):
        with socket.create_connection(("127.0.0.1", secured_prometheus.port)) as upstream:
            request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {upstream: request.connection, request.connection: upstream}
            while data := (sender := select.select(list(other), [], [])[0][0]).recv(65536):
                other[sender].sendall(data)

    proxy = fault_server()
    proxy.behaviour = tunnel
    assert read_one(secured_prometheus, secured_prometheus.access | {"proxy_url": proxy.url})
    assert proxy.requests[0].command == "CONNECT"
    assert "Authorization" not in proxy.requests[0].headers


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_nothing_follows_a_redirect_to_another_server(fault_server, status):
    server, other = fault_server(), fault_server()
    server.behaviour = faults.reply(status, headers={"Location": f"{other.url}/in?code={SECRET}"})
    with pytest.raises(HttpError, match=f"redirects to {other.url}/in;"):
        session(server.url, authorization={"credentials": SECRET}).get(server.url)
    assert not other.requests


def test_a_redirect_on_the_same_server_is_followed_unless_it_would_lose_the_body(fault_server):
    server = fault_server()
    http = session(server.url, authorization={"credentials": SECRET})
    server.script = [faults.reply(307, headers={"Location": "/moved"})]
    assert http.post(server.url, b"samples").status_code == 204
    moved = server.requests[1]
    assert (moved.path, moved.body, moved.headers["Authorization"]) == (
        "/moved",
        b"samples",
        f"Bearer {SECRET}",
    )
    server.script = [faults.reply(302, headers={"Location": "/login"})]
    with pytest.raises(HttpError, match="redirects to"):
        http.post(server.url, b"samples")
