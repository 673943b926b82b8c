"""The app in Chromium, served by two shards behind a password and a path prefix, on a real Prometheus.

Scores are neither scraped nor written back.
"""

import time
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import bcrypt
import numpy as np
import pytest

from tests.service import live
from tests.support.browser import browser_page, flaws, plotted, settled, visit
from tests.support.command import Exporter
from tests.support.faults import FaultServer, reply
from tests.support.processes import free_port

USER, PASSWORD = "sre", "größe 3 a.m."
METRIC, PODS = "web_app_bytes", 8
HISTORY = 4000  # seconds; a model of less than an hour soon takes any new level as normal
FAULTY, GONE = "0", "7"


@pytest.fixture(scope="module")
def fleet(prometheus, tmp_path_factory):
    began, ports = int(time.time()) - 600, [free_port(), free_port()]
    times = np.arange(began - HISTORY - 200, began + 1000)
    values = np.random.default_rng(0).normal(1e9, 1e7, (PODS, len(times)))
    values[0, times >= began] *= 3
    values[-1, times >= began] = np.nan
    prometheus.seed([{"__name__": METRIC, "pod": str(pod)} for pod in range(PODS)], times, values)
    split = f"last_over_time({METRIC}{{$partition}}[1s])"
    watches = [
        {"name": "memory", "query": split, "partition": {"by": "pod", "count": 2}},
        {"name": "siblings", "query": f'{METRIC}{{pod!="{GONE}"}}', "peers": [], "alert": {"enabled": False}},
        {"name": "joined", "queries": {"good": METRIC, "bad": f"{METRIC} + on () {METRIC}"}},
    ]
    with ExitStack() as stack:
        proxy, grafana = (
            stack.enter_context(FaultServer(prometheus.url)),
            stack.enter_context(FaultServer(None)),
        )
        grafana.behaviour = reply(500)
        web = {
            "external_url": "https://ops.example/tools/oddmeter",
            "prometheus_url": prometheus.url,
            "grafana_url": "https://ops.example/grafana",
            "basic_auth_users": {USER: bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()},
        }

        def config(moment):
            settings = live.config(proxy.url, *watches, delay=live.delay_until(moment))
            settings["defaults"]["history"] = f"{HISTORY}s"
            return settings | {"web": web, "grafana": {"url": grafana.url}}

        urls, shards = ",".join(f"http://127.0.0.1:{port}" for port in ports), []
        for index, port in enumerate(ports):
            flags = ["--shard", index, "--shards", 2, "--shard-urls", urls]
            shards.append(Exporter(tmp_path_factory.mktemp("shard"), config(began - 150), flags, port=port))
            stack.enter_context(shards[-1]).http.auth = USER.encode(), PASSWORD.encode()
        fleet = SimpleNamespace(
            shards=shards, proxy=proxy, began=began, url=shards[1].url + "/tools/oddmeter/"
        )
        folders = [shard.directory / "data/watches" for shard in shards]
        shards[0].until(lambda: sum(len(list(each.glob("*/model.*"))) for each in folders) == 3)
        for shard in shards:
            shard.configure(config(began + 40))
        shards[1].until(lambda: api(shards[1], "incidents")["paged"], every=0.3)
        yield fleet


@pytest.fixture(scope="module")
def page(fleet):
    with browser_page(
        http_credentials={"username": USER, "password": PASSWORD}, expected="status of 40"
    ) as page:
        page.clock.install()
        page.on("request", lambda request: request.url.startswith(fleet.url) or pytest.fail(request.url))
        yield page


def api(shard, path, **params):
    answer = shard.get(f"/api/v1/{path}", **params)
    assert answer.ok, answer.text
    return answer.json()


def id_of(shard, watch, pod):
    return api(shard, "series", q=f'watch="{watch}" pod="{pod}"')["series"][0]["id"]


def test_an_alert_links_to_its_incident_and_prometheus_is_a_click_further(fleet, page, prometheus):
    shard = fleet.shards[0]
    url = shard.until(lambda: shard.metrics("oddmeter_alert_info"))[0][0]["url"]
    visit(page, url.replace("https://ops.example", fleet.shards[1].url))
    assert page.inner_text("h1") == "1 incident is paging"
    assert f"{METRIC} of 0 is 3" in page.inner_text(".summary h2")
    assert abs(min(plotted(page)["anomalous"]) - fleet.began) <= 1
    grafana, graph = page.locator(".panel .outside").evaluate_all("all => all.map(each => each.href)")[:2]
    assert grafana.startswith("https://ops.example/grafana/d/oddmeter-series?var-series=metric")
    assert graph.startswith(f"{prometheus.url}/graph?")
    [(labels, _)] = prometheus.query(parse_qs(urlsplit(graph).query)["g0.expr"][0], fleet.began)
    assert labels["pod"] == FAULTY


@pytest.mark.parametrize("watch", ["memory", "siblings"])
def test_either_shard_finds_every_series_and_draws_the_band_that_it_was_scored_by(fleet, watch):
    for shard, pod in [(shard, pod) for shard in fleet.shards for pod in "0123"]:
        assert api(shard, "series", q=watch)["matching"] == PODS - (watch == "siblings")
        points = api(shard, f"series/{id_of(shard, watch, pod)}/points")
        [upper] = [
            value
            for each in fleet.shards
            for _, value in each.metrics("oddmeter_upper", watch=watch, pod=pod)
        ]
        assert "present model" in points["note"]
        assert len(points["score"]) >= HISTORY
        assert points["features"][0]["upper"][-1] == pytest.approx(upper, 0.03)
        assert (points["score"][-1] > 1) == (pod == FAULTY)


def test_an_update_keeps_the_zoom_and_the_focus(fleet, page):
    visit(page, f"{fleet.url}#/series/{id_of(fleet.shards[0], 'memory', FAULTY)}").click("[title='Zoom in']")
    zoomed, address = list(plotted(settled(page))["value"]), page.url
    lasted = page.inner_text("td[data-heading=Lasted]")
    fleet.shards[1].until(
        lambda: page.clock.fast_forward(11_000) or page.inner_text("td[data-heading=Lasted]") != lasted,
        every=1,
    )
    assert (list(plotted(page)["value"]), page.url) == (zoomed, address)
    assert page.get_attribute(":focus", "title") == "Zoom in"
    assert page.inner_text("#hero .chip") == "Paging"
    assert "Paged" in page.inner_text("td[data-heading='What came of it']")


def test_health_has_each_problem_once_with_the_query_that_fails(fleet, page):
    visit(page, f"{fleet.url}#/health")
    assert page.inner_text("h1") == f"{page.inner_text('[aria-current] .count')} problems" == "2 problems"
    assert page.inner_text("[href='#/incidents'] .count") == "1 paging"
    assert sorted(page.locator(".fault h2").all_inner_texts()) == ["A query fails", "Grafana fails"]
    assert page.locator(".fault pre").all_inner_texts() == [f"{METRIC} + on () {METRIC}"]
    assert page.inner_text(".problem:has-text('vanished') .series") == f"{METRIC} pod={GONE} watch=memory"


@pytest.mark.parametrize("view", ["incidents/INCIDENT", "series", "series/SERIES", "tuning", "health"])
def test_each_view_is_accessible_and_fits_a_phone(fleet, page, view):
    incident, series = (
        api(fleet.shards[0], "incidents")["incidents"][0]["id"],
        id_of(fleet.shards[0], "memory", FAULTY),
    )
    address = f"{fleet.url}#/{view}".replace("INCIDENT", incident).replace("SERIES", series)
    for width, scheme in ((360, "dark"), (1280, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert not flaws(visit(page, address))
        assert page.locator("main .card").count()
        assert not page.inner_text("#alarm")


def test_tuning_takes_a_typed_value_and_says_why_it_cannot_try_another(fleet, page):
    visit(page, f"{fleet.url}#/tuning?watch=memory")
    for value, alarm in (("0.001", ""), ("3", "Scores under 1 are not stored")):
        page.fill("[data-key='other sensitivity']", value)
        page.keyboard.press("Enter")
        assert alarm in settled(page).inner_text("#alarm")
        assert page.inner_text(".verdict h2").startswith("About 0 pages")
        assert "sensitivity: 0.001" in page.inner_text("#yaml")


def test_a_page_whose_exporter_fails_says_that_it_is_out_of_date(fleet, page):
    visit(page, f"{fleet.url}#/tuning").route("**/api/**", lambda route: route.fulfill(status=404))
    page.clock.fast_forward(11_000)
    assert "This page is out of date" in page.inner_text("#alarm p")
    page.unroute_all()


def test_with_prometheus_down_and_a_shard_lost_each_is_one_problem_and_history_still_shows(fleet):
    lost, shard = fleet.shards
    ids = [row["id"] for row in api(shard, "series", q="memory")["series"]]
    fleet.proxy.behaviour = reply(502)
    lost.kill()
    titles = {"Prometheus does not answer", "Shard 0 does not answer", "Grafana fails"}
    shard.until(
        lambda: (
            sorted(each["title"] for each in api(shard, "health")["problems"] if each["is_fault"])
            == sorted(titles)
        ),
        every=0.3,
    )
    found = api(shard, "series", q="memory")
    assert 0 < found["matching"] < len(ids)
    assert "shard 0 are left out" in found["notes"][0]
    points = api(shard, f"series/{found['series'][0]['id']}/points", start=fleet.began - 400)
    assert points["note"].startswith("Some points could not be read")
    assert points["features"][0]["upper"][0] > points["features"][0]["value"][0] > 9e8
