"""Servers repeat the credentials that they refuse, in whatever encoding their framework has."""

import base64
import html
import json
import re
import textwrap
import time
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddmeter.config.load import build
from oddmeter.config.schema import Endpoint
from oddmeter.http import HttpError, Session
from oddmeter.http.redaction import Secrets
from tests.support import faults

TOKEN = "Qz7/Xw+Kv9&Jy<Pq>Zx'Wk\"Vj\\Yq Zk=="


def escaping(pattern, which=r"\W"):
    return lambda text: re.sub(which, lambda found: pattern % ord(found[0]), text)


def php_json(text):
    return json.dumps(text)[1:-1].replace("/", "\\/")


ENCODINGS = {
    "as it is": str,
    "JSON": lambda text: json.dumps(text)[1:-1],
    "PHP's JSON": php_json,
    "Go's and Java's JSON": escaping("\\u%04x", "[<>&='\"\\\\]"),
    "JSON in JSON": lambda text: php_json(php_json(text)),
    "Python's bytes": lambda text: repr(text.encode())[2:-1],
    "nginx's log": escaping("\\x%02X", r"[!-/]"),
    "URL": quote,
    "form": quote_plus,
    "URL in a URL": lambda text: quote_plus(quote_plus(text)),
    "URL in JSON": lambda text: php_json(quote(text)),
    "HTML": html.escape,
    "HTML by number": escaping("&#x%X;"),
    "HTML in Go's JSON": lambda text: html.escape(text).replace("&", "\\u0026"),
    "upper case": str.upper,
    "wrapped": lambda text: "\r\n  ".join(textwrap.wrap(text, 5)),
    "wrapped in JSON": lambda text: php_json("\n".join(textwrap.wrap(text, 5))),
    "hex": lambda text: text.encode().hex(),
}


def hidden(secret, text):
    return Secrets([secret]).hide(text)


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize("secret", [TOKEN, "a/b&", "größe/пароль"])
def test_only_the_secret_is_hidden(secret, encode):
    assert hidden(secret, f"bad token [{encode(secret)}], sorry") == "bad token [<secret>], sorry"


@pytest.mark.parametrize("encode", [str, php_json, quote, html.escape])
def test_a_secret_that_itself_looks_escaped(encode):
    secret = "1%41\\n&lt;x"
    assert hidden(secret, f"[{encode(secret)}]") == "[<secret>]"


@given(
    st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=12), st.sampled_from([*ENCODINGS])
)
def test_any_token_is_hidden(token, encoding):
    secret = f"Qz{token}Xw"
    assert not re.search("(?i)qz|xw|517a|5877", hidden(secret, f"bad token {ENCODINGS[encoding](secret)}."))


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "u:", "u1:", "Bearer "])
def test_base64_at_any_alignment(encode, before):
    start, _, end = hidden(TOKEN, encode(f"{before}{TOKEN}".encode()).decode()).partition("<secret>")
    assert len(start) <= len(before) * 4 / 3 + 1
    assert len(end.rstrip("=")) <= 1


def test_a_part_of_a_secret():
    assert hidden(TOKEN, f"bad token {TOKEN[:12]}...{TOKEN[-12:]}") == "bad token <secret>...<secret>"


def test_a_message_with_no_secret_stays_as_it_is():
    message = r'1:5: parse error in {path=~"/a\\.b%20c&amp;"}'
    assert hidden(TOKEN, message) == message


@pytest.mark.parametrize(
    ("login", "settings"),
    [
        (f"me:{quote(TOKEN, safe='')}@", {}),
        (f"{quote(TOKEN, safe='')}@", {}),
        ("", {"basic_auth": {"username": "me", "password": TOKEN}}),
        ("", {"basic_auth": {"username": TOKEN}}),
        ("", {"authorization": {"credentials": TOKEN}}),
        ("", {"headers": {"X-Api-Key": TOKEN}}),
        ("", {"params": {"key": TOKEN}}),
        ("", {"proxy_url": f"http://me:{quote(TOKEN, safe='')}@HOST"}),
    ],
)
@pytest.mark.parametrize("charset", ["utf-8", "utf-16"])
def test_every_place_that_holds_a_secret(fault_server, login, settings, charset):
    def echo(request):
        faults.reply(403, php_json(f"{TOKEN} {request.path} {request.headers}").encode(charset))(request)

    server = fault_server()
    server.behaviour = echo
    settings = json.loads(json.dumps(settings).replace("HOST", server.url.removeprefix("http://")))
    http = Session(build(Endpoint, url=server.url.replace("//", f"//{login}"), **settings))
    message = http.describe(http.get(http.url))
    assert "<secret>" in message
    assert not re.search(r"Qz7|Kv9|Basic \w{8}", message)


def test_a_short_parameter_is_hidden_only_after_its_name(fault_server):
    http = Session(build(Endpoint, url=fault_server().url + "?key=a1b2c", params={"dedup": "true"}))
    assert http.redact("no /api?key=a1b2c, true enough") == "no /api?key<secret>, true enough"


@pytest.mark.parametrize(
    "opening",
    ["{}\r\n\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{}\r\n"],
    ids=["status", "chunk"],
)
def test_an_echo_that_is_not_http(fault_server, opening):
    server = fault_server()
    server.behaviour = lambda request: request.wfile.write(opening.format(TOKEN).encode())
    with pytest.raises(HttpError) as caught:
        Session(build(Endpoint, url=server.url, authorization={"credentials": TOKEN})).get(server.url)
    assert not re.search("Qz7|Kv9", str(caught.value))


@pytest.mark.parametrize("filler", ["x", " ", "\\", "%25", "&amp;", TOKEN])
def test_a_huge_reply_is_quoted_quickly_and_in_part(fault_server, filler):
    http = Session(build(Endpoint, url=fault_server().url, authorization={"credentials": TOKEN}))
    started = time.process_time()
    message = http.redact(f"first {TOKEN} {filler * 1_000_000} {TOKEN} last")
    assert time.process_time() - started < 1
    assert re.fullmatch("first <secret>.{0,600} last", message)
    assert "Kv9" not in message
