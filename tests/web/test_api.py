"""The answers of the API."""

import numpy as np
import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.incidents.records import Change
from oddmeter.web.links import query_for
from oddmeter.web.record import NotFound
from tests.incidents.making import START, Fleet, names
from tests.web.making import api_of


def detail(api, text):
    return api.series(api.search(text, 1).series[0].id)


@pytest.mark.parametrize(
    ("settings", "length", "options", "outcome"),
    [
        ({}, 30, {}, "It paged, as every lasting fault does"),
        ({}, 2, {}, "No page: a blip, which did not outlast the wait of 6m"),
        ({"alert": {"enabled": False}}, 30, {}, "never pages (alert.enabled: false)"),
        ({"alert": {"severity": "info"}}, 30, {}, "No page: its severity is info"),
        ({"alert": {"per": "series"}}, 2, {}, "alerts on each series"),
        ({}, 9, {"changes": [Change("deploy", {"job": "cart"}, START + 6000, 600)]}, "10m warm-up"),
    ],
)
def test_an_episode_says_why_it_alarmed_and_what_came_of_it(settings, length, options, outcome):
    fleet = Fleet("requests", ["cart"], **settings).fault(0, 100, length, 1.5)
    (episode,) = detail(api_of(fleet, **options), "cart").episodes
    assert episode.reading == "requests is 150/s, expected 100/s"
    assert outcome in episode.outcome


def test_an_incident_under_the_bar_says_so():
    fleet = Fleet("requests", ["cart", "search"], 3000).fault(0, 100, 30, 3).fault(1, 2500, 30, 1.3)
    (episode,) = detail(api_of(fleet, pages_per_week=0), "search").episodes
    assert (episode.pages, "stayed under the bar" in episode.outcome) == (0, True)


def test_the_alert_of_one_series_is_listed_as_an_open_incident():
    api = api_of(Fleet("orders", ["cart"], alert={"per": "series"}).fault(0, 390, 10, 2))
    listed = api.incidents(10)
    assert (listed.open, listed.paged) == (1, 1)
    assert api.incident(listed.incidents[0].id).series[0].labels == {"job": "cart"}


def test_an_incident_is_found_by_the_id_of_one_that_it_took_in_and_outlives_its_episodes():
    api = api_of(Fleet("requests", ["cart"]).fault(0, 100, 30, 2))
    (incident,) = api.past.ledger.incidents.values()
    incident.merged.append("earlier")
    api.index.episodes.clear()
    found = api.incident("earlier")
    assert (found.incident.id, found.series) == (incident.id, [])
    assert found.incident.summary.startswith("requests of cart is 200/s")
    with pytest.raises(NotFound):
        api.incident("other")


def test_peers_are_the_siblings_that_the_watch_names():
    pods = [{"job": job, "zone": "a", "pod": f"{job}-{at}"} for job in names(2) for at in range(3)]
    peers = detail(api_of(Fleet("cpu", pods, peers=["job"])), "service1-0").entry.peers
    assert sorted(each.labels["pod"] for each in peers) == ["service1-1", "service1-2"]


@pytest.mark.parametrize(
    "query",
    [
        "sum by (job) (NAME) # all of it",
        "sum by (job) (NAME) / scalar(sum(NAME))",
        "NAME / ON (job) group_left sum by (job) (NAME)",
        "NAME / ignoring (pod) group_left sum by (job) (NAME)",
        'label_replace(sum by (pod) (NAME), "job", "$1", "pod", "(.*)")',
    ],
)
def test_the_query_for_one_series_gives_its_value_in_the_whole(query, prometheus, unique):
    labels = [{"__name__": unique, "job": job, "pod": pod} for job in ('a"b', "c") for pod in "xy"]
    now = int(prometheus.value("vector(time())"))
    prometheus.seed(labels, [now], np.array([[1], [2], [4], [8]]))
    watch = build(Watch, name="w", query=query.replace("NAME", unique))
    whole = prometheus.query(watch.query, now)
    some = prometheus.query(query_for(watch, watch.query, whole[0][0], whole[-1][0]), now)
    assert whole[0] in some
    assert whole[-1] in some
    for each, value in whole:
        assert prometheus.query(query_for(watch, watch.query, each), now) == [(each, value)]
