"""The routes: who may read them, under which path, and what they refuse."""

import re

import bcrypt
import pytest

from oddmeter.backtest.report import BacktestRecord
from oddmeter.config.load import build
from oddmeter.config.schema import Web
from oddmeter.errors import OddmeterError
from oddmeter.server.app import create_app
from oddmeter.status import Status
from tests.incidents.making import Fleet
from tests.support.locations import ROOT
from tests.web.making import result_of

ANN, BOB = (bcrypt.hashpw(word, bcrypt.gensalt(4)).decode() for word in (b"right", b"other"))
LOCKED = {"basic_auth_users": {"ann": ANN}}


class Served(BacktestRecord):
    def answer(self, question):
        return b"{}"


@pytest.fixture
def record():
    return Served(result_of(Fleet("requests", ["cart"]).fault(0, 100, 30, 2)))


@pytest.fixture
def client_for(record):
    client = create_app(lambda: Status([]), record).test_client()

    def configured(**web):
        record.web = build(Web, **web)
        return client

    return configured


@pytest.mark.parametrize("path", ["/", "/api/v1/overview", "/static/any/main.js", "/metrics"])
def test_a_password_guards_all_but_the_probes(client_for, path):
    assert client_for().get(path).status_code == 200
    client = client_for(**LOCKED)
    logins = [("ann", "right"), None, ("ann", "wrong"), ("bob", "right"), ("ann", "x" * 100)]
    assert [client.get(path, auth=login).status_code for login in logins] == [200, 401, 401, 401, 401]
    assert client.get("/-/healthy").status_code == client.get("/-/ready").status_code == 200
    assert client_for(basic_auth_users={"ann": BOB}).get(path, auth=logins[0]).status_code == 401


def test_metrics_alone_can_be_left_open(client_for):
    client = client_for(**LOCKED, open_metrics=True)
    assert [client.get(path).status_code for path in ("/metrics", "/")] == [200, 401]


def test_shards_know_each_other_by_any_user_in_common_and_get_no_further(client_for):
    both, other = (
        build(Web, basic_auth_users=users).shard_headers for users in ({"ann": ANN, "bob": BOB}, {"bob": BOB})
    )
    client = client_for(**LOCKED)
    assert [client.get("/-/shard/view", headers=each).status_code for each in (both, other, {})] == [
        200,
        403,
        403,
    ]
    assert client.get("/-/shard/ledger").status_code == 403
    assert client.get("/api/v1/overview", headers=both).status_code == 401


def test_a_password_in_place_of_its_hash_is_refused_and_not_repeated():
    with pytest.raises(OddmeterError, match="htpasswd -nBC 10") as refusal:
        build(Web, basic_auth_users={"ann": "hunter2"})
    assert "hunter2" not in str(refusal.value)


def test_only_the_pages_are_served_under_the_prefix_too(client_for):
    client = client_for(external_url="https://ops.example/a/b/")
    paths = ["/", "/a/b/", "/a/b/api/v1/series", "/a/b/metrics", "/a/b/-/shard/view"]
    assert [client.get(path).status_code for path in paths] == [200, 200, 200, 404, 404]
    assert client.get("/a/b").location == "/a/b/"


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("series?limit=-1", 400, "limit must be a whole number"),
        ("series?q=" + "a+" * 51, 400, "up to 50 words"),
        ("series/up/points", 404, "not the id of a series"),
        (f"series/requests:{'0' * 16}", 404, "there is no series"),
        ("incidents/old", 404, "older than 30 days"),
        ("tuning/other", 404, "no watch other"),
        ("tuning/requests?wait=soon", 400, "alert.for"),
    ],
)
def test_a_wrong_request_is_told_why(client_for, path, status, words):
    reply = client_for().get(f"/api/v1/{path}")
    assert (reply.status_code, words in reply.json["error"]) == (status, True)


def test_every_route_only_reads_and_is_in_the_manual(client_for):
    rules = list(client_for().application.url_map.iter_rules())
    assert {method for rule in rules for method in rule.methods} == {"GET", "HEAD", "OPTIONS"}
    served = {re.sub("<.*>", "X", rule.rule) for rule in rules if rule.rule.startswith("/api/")}
    listed = re.findall(r"^\| `(/api/[^`?]*)", (ROOT / "docs/web.md").read_text(), re.MULTILINE)
    assert served == {re.sub("[A-Z]+", "X", path) for path in listed}
