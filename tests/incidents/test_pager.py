"""Which incidents page, when they page again, and what is kept of them."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from oddmeter.config.schema import Alerting
from oddmeter.incidents import ledger
from oddmeter.incidents.episodes import EpisodeTracker
from oddmeter.incidents.notice import describe_bar
from oddmeter.incidents.pager import Pager
from oddmeter.incidents.records import Change, Episode, Incident
from oddmeter_models.limits import Outlook
from tests.incidents.making import START, Fleet, minute, names, paged_at, pages, run

DAY = 1440
LATE = 13 * DAY + 725


def restless(**settings):
    """Two weeks in which one series after another is off for half an hour, eight times a day."""
    rng, fleet = np.random.default_rng(0), Fleet("w", names(120), 14 * DAY, **settings)
    for row in range(112):
        fleet.fault(row, 180 * row + 90, 30, rng.uniform(1.3, 3))
    return fleet


def test_on_a_quiet_system_the_slightest_lasting_fault_pages():
    pager = run(Fleet("w", ["a"]).fault(0, 50, 10, 1.21))
    assert paged_at(pager) == [56]
    assert describe_bar(pager.bar, 20) is None


@pytest.mark.parametrize("rate", [10, 30])
def test_the_bar_keeps_a_noisy_system_near_the_rate_and_the_rest_are_info(rate):
    pager = run(restless(), pages_per_week=rate)
    assert 0.5 * rate <= sum(time > 7 * DAY for time in paged_at(pager)) <= 1.5 * rate
    assert len(pager.ledger.incidents) == 112
    assert pager.bar.incidents_per_week == pytest.approx(56, abs=2)


def test_the_bar_never_runs_out():
    fleet = restless()
    for row in range(5):
        fleet.fault(112 + row, LATE + 60 * row, 20, 0)
    assert {LATE + 60 * row + 2 for row in range(5)} <= set(paged_at(run(fleet, pages_per_week=5)))


def test_a_first_collapse_pages_however_many_others_there_were():
    fleet = Fleet("w", names(60), 14 * DAY)
    for row in range(60):
        fleet.fault(row, 300 * row + 50, 30, 0)
    assert len(pages(run(fleet, pages_per_week=5))) == 60


def test_a_hindcast_sets_the_bar_from_the_first_minute_and_names_who_raises_it():
    past = Fleet("w", ["loud", "a"], 14 * DAY)
    for at in range(100):
        past.fault(0, 200 * at, 30, 2)
    pager = Pager([past.watch], Alerting())
    pager.add_hindcast("w", ledger.Hindcast("w", START, START + 60 * 14 * DAY, past.episodes()))
    pager.observe([], START + 60 * 14 * DAY)
    assert pager.bar.gravity > 0
    assert '{job="loud", watch="w"} (41)' in describe_bar(pager.bar, 20)
    pager.configure([Fleet("w", ["loud"], alert={"enabled": False}).watch], Alerting())
    pager.observe([], pager.now)
    assert pager.bar.gravity == 0


def test_a_series_habit_is_less_grave_than_its_first_time():
    fleet = (
        Fleet("w", ["a"], 1000)
        .fault(0, 50, 30, 2)
        .fault(0, 250, 30, 2)
        .fault(0, 450, 30, 2)
        .fault(0, 650, 30, 9)
    )
    first, second, third, larger = (each.gravity for each in run(fleet).ledger.incidents.values())
    assert (second, third) == pytest.approx((first / 2, first / 3), rel=0.01)
    assert larger > 2 * first


def test_severity_weighs_against_the_bar_and_info_never_pages():
    def late_pages(severity):
        probe = Fleet("probe", ["probe"], 14 * DAY, alert={"severity": severity}).fault(0, LATE, 30, 1.8)
        pager = run(restless(), probe, pages_per_week=10)
        return [page.severity for page in pages(pager) if page.notice.series[0]["watch"] == "probe"]

    assert [late_pages(each) for each in ("critical", "warning")] == [["critical"], []]
    pager = run(Fleet("w", ["a"], alert={"severity": "info"}).fault(0, 50, 30, 0))
    assert (len(pager.ledger.incidents), pages(pager)) == (1, [])


@pytest.mark.parametrize(("worse", "times"), [(1.3, [56]), (0, [56, 151])])
def test_an_incident_pages_again_once_it_is_much_graver(worse, times):
    pager = run(Fleet("w", ["a"]).fault(0, 50, 200, 0.6).fault(0, 150, 50, worse))
    assert (paged_at(pager), len(pager.ledger.incidents)) == (times, 1)


def test_a_collapse_within_a_wide_incident_pages_again():
    assert len(pages(run(Fleet("w", names(30)).fault(slice(30), 50, 300, 0.5).fault(7, 200, 50, 0)))) == 2


def test_a_new_sort_of_symptom_is_not_swallowed_by_a_wide_incident():
    traffic = Fleet("traffic", names(12)).fault(slice(11), 50, 300, 0.5).fault(11, 200, 50, 0.5)
    assert paged_at(run(traffic, Fleet("errors", names(12)).fault(11, 200, 50, 1.5))) == [56, 206]


def test_an_incident_that_is_still_unfolding_does_not():
    fleet = Fleet("w", names(30))
    for row in range(30):
        fleet.fault(row, 50 + row, 200, 0.7).fault(row, 60 + row, 100, 0.3)
    assert len(pages(run(fleet))) == 1


def test_each_team_is_woken_once_at_the_highest_severity_of_its_watches():
    def fleet(name, start, **alert):
        return Fleet(name, ["cart"], alert=alert).fault(0, start, 60, 2)

    shop, db = {"labels": {"team": "shop"}}, {"labels": {"team": "db"}}
    pager = run(fleet("a", 50, **shop), fleet("b", 52, severity="critical", **shop), fleet("c", 59, **db))
    routes = [[(route.severity, route.labels["team"]) for route in page.routes] for page in pages(pager)]
    assert routes == [[("critical", "shop")], [("warning", "db")]]


def test_a_watch_that_alerts_per_series_is_only_evidence():
    orders = Fleet("orders", ["cart"], alert={"per": "series"}).fault(0, 50, 60, 0.5)
    assert not run(orders).ledger.incidents
    [page] = pages(run(orders, Fleet("errors", ["cart"]).fault(0, 50, 60, 2)))
    assert "Also moved:\n- orders of cart is 50/s, expected 100/s" in page.notice.description


@pytest.mark.parametrize(
    ("changed", "length", "factor", "times"),
    [
        ("search", 10, 2, []),
        ("search", 60, 2, [62]),
        ("search", 60, 0, [52]),
        ("search", 60, 1000, [56]),
        ("cart", 10, 2, [56]),
    ],
)
def test_a_change_may_warm_up(changed, length, factor, times):
    deploy = Change("deploy", {"deployment": changed}, START + 48 * 60, warm_up=600)
    pager = run(Fleet("w", ["search"]).fault(0, 50, length, factor), changes=[deploy])
    assert paged_at(pager) == times
    for page in pages(pager):
        assert ("2 minutes after a deploy of search" in page.notice.description) == (changed == "search")


def test_the_notice_says_what_since_when_and_how_far_off():
    series = [{"job": "cart", "route": "/pay\n\x1b[2J"}]
    fleet = Fleet("latency", series, query="latency_seconds", timezone="Europe/Berlin").fault(0, 50, 60, 3)
    [page] = pages(run(fleet))
    assert page.notice.summary == "latency of cart is 5 min, expected 1.67 min"
    assert page.notice.description.splitlines() == [
        "Began Mon 2 Mar 01:50 CET.",
        r"- latency of cart (route=/pay \x1b[2J) is 5 min, expected 1.67 min",
    ]


def test_a_restart_that_repeats_episodes_keeps_identities_and_pages_no_more():
    fleet = Fleet("w", names(20)).fault(slice(6), 50, 200, 2).fault(8, 130, 50, 0).fault(9, 133, 2, 2)
    episodes, whole = EpisodeTracker(fleet.watch).observe(fleet.scored()), run(fleet)
    first = Pager([fleet.watch], Alerting())
    first.observe([each for each in episodes if minute(each.seen) <= 134], START + 134 * 60)
    saved = msgspec.json.encode([list(first.ledger.episodes.values()), first.ledger.incidents])
    stored, incidents = msgspec.json.decode(saved, type=tuple[list[Episode], dict[str, Incident]])
    again = ledger.Ledger()
    again.episodes, again.incidents = {each.id: each for each in stored}, incidents
    second = Pager([fleet.watch], Alerting(), again)
    second.observe([each for each in episodes if minute(each.seen) > 128], fleet.scored().end)
    assert len(pages(whole)) == 2
    assert (second.ledger.incidents, second.ledger.episodes) == (
        whole.ledger.incidents,
        whole.ledger.episodes,
    )


def test_an_incident_whose_watch_has_gone_is_resolved():
    pager = run(Fleet("w", ["a"]).fault(0, 50, 999, 2))
    [incident] = pager.ledger.incidents.values()
    assert incident.ended is None
    pager.abandon(pager.ledger.members(incident), pager.now)
    assert minute(incident.ended) == 400


def test_turning_a_watch_s_alert_off_resolves_its_page_though_evidence_goes_on():
    fleet = Fleet("w", ["a"]).fault(0, 50, 999, 2)
    episodes, pager = EpisodeTracker(fleet.watch).observe(fleet.scored()), Pager([fleet.watch], Alerting())
    pager.observe(episodes[:50], episodes[49].seen)
    pager.configure([Fleet("w", ["a"], alert={"enabled": False}).watch], Alerting())
    pager.observe(episodes, episodes[-1].seen)
    assert [minute(each.ended) for each in pager.ledger.incidents.values()] == [100]


def test_a_label_forges_no_line_of_a_reason():
    forged = "db\nSuspects:"
    [page] = pages(run(Fleet("w", ["web", forged]).fault(slice(2), 50, 30, 2), calls=[("web", forged)]))
    assert "\nSuspects:," not in page.notice.description
    assert len(page.notice.description.splitlines()) == 6


def test_the_ledger_keeps_thirty_days_and_within_its_bound_what_paged(monkeypatch):
    fleet = Fleet("w", names(30)).fault(0, 20, 30, 2)
    for row in range(1, 30):
        fleet.fault(row, 50 + 11 * row, 1, 2)
    pager = run(fleet)
    monkeypatch.setattr(ledger, "MOST_EPISODES", 10)
    pager.ledger.trim(START + 29 * 86400)
    kept = sorted(minute(each.first) for each in pager.ledger.episodes.values())
    assert kept == [20, *range(50 + 11 * 22, 50 + 11 * 30, 11)]
    pager.ledger.trim(START + 31 * 86400)
    assert not pager.ledger.episodes
    assert not pager.ledger.incidents


def test_a_watch_that_lags_the_others_still_pages():
    fleet = Fleet("w", ["a"]).fault(0, 50, 999, 2)
    pager = Pager([fleet.watch], Alerting())
    for episode in EpisodeTracker(fleet.watch).observe(fleet.scored()):
        pager.observe([], episode.seen + 300)
        pager.observe([episode], episode.seen)
    assert paged_at(pager) == [61]


def test_a_limit_in_danger_pages_whatever_the_bar_and_again_once_it_is_reached():
    disk = Fleet("disk", [{"instance": "node-3:9100"}], 14 * DAY, query="used_bytes", limit={"above": 110})
    disk.fault(0, 500, 60, 3)
    scored, danger = disk.scored(), np.zeros((1, 14 * DAY), bool)
    danger[0, LATE : LATE + 300] = True
    seconds = np.maximum(60.0 * (LATE + 202 - np.arange(14 * DAY)), 0)[None]
    disk.scored = lambda: replace(scored, outlook=Outlook(seconds, danger, np.full(danger.shape, 110.0)))
    pager = run(restless(), disk, pages_per_week=1)
    [incident] = [each for each in pager.ledger.incidents.values() if each.members[0].watch == "disk"]
    assert [(minute(page.time) - LATE, page.notice.summary) for page in incident.pages] == [
        (2, "disk of node-3 is 100 B, and reaches 110 B in 3h 20m"),
        (202, "disk of node-3 is 100 B, at or past its limit of 110 B"),
    ]
    assert minute(incident.ended) == LATE + 310
