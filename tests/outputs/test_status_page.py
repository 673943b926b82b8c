from dataclasses import replace

import numpy as np
import pytest

from oddmeter.status import WatchStatus, WriteStatus
from tests.outputs.making import HOSTILE, pods, scored_of, scoring, watch_named
from tests.support.browser import browser_page


@pytest.fixture(scope="module")
def page():
    with browser_page(viewport={"width": 1100, "height": 800}) as page:
        yield page


def rows(page, table):
    return [" ".join(text.split()) for text in page.locator(f"#{table} tr:has(td)").all_inner_texts()]


def test_anomalies_come_highest_first_with_what_was_expected(site, page):
    site.show(
        scoring(watch_named(), scored_of(pods(4), [1, 1.5, np.nan, 4])),
        scoring(
            watch_named("hosts", queries={"cpu": "up", "ram": "up"}), scored_of(pods(1), [2], features=2)
        ),
    )
    page.goto(site.url)
    assert page.inner_text("h1") == "3 series are anomalous"
    assert rows(page, "anomalies") == [
        "4.00 traffic pod=pod-3 400 ▲ 50 0 to 100",
        "2.00 hosts pod=pod-0 200 ▲ ram, 67% of the score 50",
        "1.50 traffic pod=pod-1 150 ▲ 50 0 to 100",
    ]


def test_a_watch_that_is_not_scoring_comes_first_and_says_why(site, page):
    site.show(
        scoring(watch_named(), scored_of(pods(1), [0.5])),
        WatchStatus(watch_named("empty"), 0, state="no_data"),
        WatchStatus(watch_named("broken"), 0, state="failing", problem="cannot reach Prometheus"),
    )
    page.goto(site.url)
    assert page.inner_text("h1") == "2 watches need attention"
    broken, why_broken, empty, why_empty, fine = rows(page, "watches")
    assert (broken[:17], why_broken) == ("broken up failing", "cannot reach Prometheus")
    assert (empty[:16], why_empty[:27]) == ("empty up no data", "The query returns no series")
    assert fine.startswith("traffic up scoring 1 0")


@pytest.mark.parametrize(
    ("state", "fields", "words"),
    [
        ("starting", {}, "No scores yet"),
        ("training", {}, "There is no model yet"),
        ("scoring", {"healthy": False}, "Scoring has stopped"),
        ("scoring", {"reload_problem": "line 3: no such key"}, "line 3: no such key"),
        ("scoring", {"writes": WriteStatus(0, 5, {}, "HTTP 503")}, "Remote write is failing.</b> HTTP 503"),
    ],
)
def test_trouble_never_looks_like_calm(site, state, fields, words):
    site.show(WatchStatus(watch_named(), 0, state=state), **fields)
    html = site.get("/").text
    assert words in html
    assert "Nothing is anomalous" not in html


def test_series_over_the_cap_need_attention(site):
    series = {"scored": 1, "young": 0, "refused": 1200}
    site.show(scoring(watch_named(), scored_of(pods(1), [0.5]), series=series))
    assert all(words in site.get("/").text for words in ("1 watch needs", "1,200 series are over max_series"))


def test_empty_partitions_need_attention_only_if_all_are_empty(site):
    empty = WatchStatus(watch_named(), 0, partition=1, state="no_data")
    site.show(empty)
    assert "1 watch needs" in site.get("/").text
    site.show(empty, scoring(watch_named(), scored_of(pods(1), [0.5])))
    html = site.get("/").text
    assert "Nothing is anomalous" in html
    assert "No series falls in this partition" in html


def test_hostile_text_stays_text_and_keeps_to_the_page(site, page):
    labels = [{"text": text, text: "name"} for text in HOSTILE]
    site.show(
        scoring(watch_named(), scored_of(labels, [2] * 5), problem=HOSTILE[2]), reload_problem=HOSTILE[4]
    )
    page.goto(site.url)
    assert page.title() == "5 series are anomalous · oddmeter"
    assert page.locator("img, script").count() == 0
    assert HOSTILE[2] in page.inner_text("#anomalies")
    assert "{{ 7*7 }} größe 日本語 🙂 \\u202egnp.exe" in page.inner_text("#anomalies")
    assert page.evaluate(
        "[...document.querySelectorAll('html, .card')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_a_fleet_wide_incident_keeps_the_page_small_and_hides_no_other_watch(site):
    fleet = scored_of(pods(100_000), np.linspace(5, 9, 100_000))
    site.show(scoring(watch_named(), fleet), scoring(watch_named("other"), scored_of([{"disk": "sda"}], [2])))
    html = site.get("/").text
    assert len(html) < 30_000
    assert all(words in html for words in ("100,001 series are", "pod-99999", "sda", "And 99,990 more"))


def test_a_watch_that_waits_for_its_refit_says_that_alarms_wait_too(site):
    site.show(WatchStatus(watch_named(), 0, state="training", is_refitting=True))
    assert "No new alarm is raised" in site.get("/").text


def test_advice_on_a_watch_is_shown_beside_it(site, page):
    site.show(scoring(watch_named(), replace(scored_of(pods(1), [0.5]), advice="Set timezone: <b>")))
    page.goto(site.url)
    assert rows(page, "watches")[1] == "Set timezone: <b>"
