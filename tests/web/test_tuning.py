"""Tuning's estimates, against what the pager does when it is given those settings."""

import numpy as np
import pytest

from oddmeter.web.record import BadRequest
from tests.incidents.making import Fleet, names, pages, run
from tests.web.making import api_of

WEEK = 7 * 1440


def noisy(**settings):
    """A fault every four hours, each in a series of its own, of many sizes and lengths."""
    fleet, random = Fleet("requests", names(40), WEEK, **settings), np.random.default_rng(0)
    for row in range(40):
        factor = random.choice([0.3, 0.55, 0.77, 1.23, 1.35, 1.7, 3]) + row / 2000
        fleet.fault(row, 100 + 240 * row, random.choice([15, 30, 90]), factor)
    return fleet


def outcome(api, watch="requests", **chosen):
    return api.tuner.outcome(api.tuner.choice(watch, chosen))


def test_with_no_change_it_is_what_did_happen():
    api = api_of(noisy(), pages_per_week=10)
    found, listed = outcome(api), api.incidents(100, paged=True)
    assert 10 < found.pages == found.pages_before == listed.paged < listed.total
    assert set(found.kept.incidents) == {each.id for each in listed.incidents}
    assert found.lost.count == found.gained.count == 0


@pytest.mark.parametrize(
    ("chosen", "settings", "is_anomalous"),
    [
        ({"wait": "20m"}, {"alert": {"for": "20m"}}, lambda shift: abs(shift) > 20),
        ({"direction": "up"}, {}, lambda shift: shift > 20),
        ({"direction": "down"}, {}, lambda shift: shift < -20),
        ({"sensitivity": "0.5"}, {}, lambda shift: abs(shift) > 40),
        ({"floor": "25%"}, {}, lambda shift: abs(shift) > 25),
        ({"floor": "50%", "direction": "up"}, {}, lambda shift: shift > 50),
    ],
)
def test_a_setting_keeps_the_incidents_that_the_pager_would(chosen, settings, is_anomalous):
    found, changed = outcome(api_of(noisy(), pages_per_week=50), **chosen), noisy(**settings)
    changed.values[~is_anomalous(changed.values - 100)] = 100
    pager = run(changed, pages_per_week=50)
    assert 0 < found.pages == len(pages(pager)) < found.pages_before
    assert set(found.kept.incidents) == {each.id for each in pager.ledger.incidents.values() if each.pages}


def test_a_lower_rate_keeps_what_the_pager_would_and_a_higher_one_adds_others():
    api = api_of(noisy(), pages_per_week=10)
    fewer, more = outcome(api, pages_per_week="3"), outcome(api, pages_per_week="50")
    real = run(noisy(), pages_per_week=3).ledger.incidents.values()
    assert set(fewer.kept.incidents) == {each.id for each in real if each.pages}
    assert fewer.lost.count
    assert more.pages == more.kept.count + more.gained.count == 40


def test_a_rate_that_no_bar_can_reach_is_said_to_be_so_with_the_noisiest_series():
    single = Fleet("orders", names(3), WEEK, alert={"per": "series"}).fault(0, 50, 30, 2)
    for day in range(7):
        single.fault(1, 1440 * day + 500, 30, 2)
    found = outcome(api_of(noisy(), single), pages_per_week="3")
    assert not found.is_reached
    assert "3 pages a week cannot be reached" in found.verdict
    assert "the 8 a week that come from limits or from per: series, in orders" in found.verdict
    assert (found.noise[0].labels, found.noise[0].pages) == ({"job": "service1"}, 7)


def test_a_rate_is_out_of_reach_where_too_many_series_collapse():
    fleet = Fleet("requests", names(6), WEEK)
    for row in range(6):
        fleet.fault(row, 1440 * row + 100, 30, 0)
    found = outcome(api_of(fleet), pages_per_week="1")
    assert (found.pages, found.is_reached) == (6, False)
    assert "cannot be reached by the bar, which is at its highest" in found.verdict


@pytest.mark.parametrize(
    ("chosen", "why"),
    [
        ({"sensitivity": "2"}, r"sensitivity 2 cannot be tried here\. Over 1\.5 is too far"),
        ({"direction": "both"}, "The other side was not scored"),
        ({"floor": "5%"}, "Smaller shifts were not scored"),
        ({"wait": "soon"}, "alert.for"),
        ({"pages_per_week": "nan"}, "pages_per_week"),
    ],
)
def test_what_the_record_cannot_tell_is_refused_with_the_reason(chosen, why):
    fleet = Fleet("requests", names(1), direction="up", min_deviation={"relative": "10%"})
    with pytest.raises(BadRequest, match=why):
        outcome(api_of(fleet), **chosen)


@pytest.mark.parametrize("has_scores", [True, False])
def test_a_shorter_wait_makes_incidents_of_blips(has_scores):
    def fleet(**settings):
        return (
            Fleet("requests", names(3), WEEK, **settings)
            .fault(0, 99, 30, 2)
            .fault(1, 999, 4, 2)
            .fault(2, 1999, 2, 2)
        )

    api = api_of(fleet())
    if not has_scores:  # as in a running exporter
        api.past.scored.clear()
    found = outcome(api, wait="3m")
    assert (found.pages_before, found.pages) == (1, len(pages(run(fleet(alert={"for": "3m"}))))) == (1, 2)
    assert [each.summary for each in found.new.incidents] == ["requests of service1 is 200/s, expected 100/s"]


def test_a_higher_sensitivity_finds_what_a_backtest_scored_under_1():
    fleet = (
        Fleet("requests", names(3), WEEK).fault(0, 99, 30, 2).fault(1, 999, 30, 1.18).fault(2, 1999, 30, 1.14)
    )
    api = api_of(fleet)
    assert [outcome(api, sensitivity=each).pages for each in ("1.1", "1.25", "1.5")] == [1, 2, 3]
    assert outcome(api, sensitivity="1.5", floor="15%").pages == 2


def test_the_alert_of_one_series_is_no_page_at_severity_info():
    fleet = Fleet("requests", names(1), alert={"per": "series", "severity": "info"}).fault(0, 350, 50, 2)
    api = api_of(fleet)
    overview, [row] = api.overview(), api.incidents(9).incidents
    assert (overview.open, overview.paging, overview.heading.headline) == (1, 0, "0 pages a week")
    assert api.incident(row.id).outcome == "No page: its severity is info."
    assert outcome(api).pages == 0


def test_a_summary_counts_the_series_that_the_page_does():
    pods = [{"job": "cart", "pod": pod} for pod in "abc"]
    fleets = Fleet("w", pods), Fleet("cpu", ["cart"], alert={"enabled": False})
    [row] = api_of(*(each.fault(slice(None), 100, 30, 2) for each in fleets)).incidents(9).incidents
    assert row.series_count == 4
    assert "and 3 more series moved" in row.summary
