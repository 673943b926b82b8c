"""Which episodes make one incident."""

import numpy as np
import pytest

from oddmeter.causes.subjects import subject_of
from tests.incidents.making import Fleet, minute, names, paged_at, pages, run

CALLS = [("web", "checkout"), ("checkout", "orders"), ("orders", "db"), ("web", "search")]


@pytest.mark.parametrize(
    "labels",
    [
        {"job": "cart", "code": "500"},
        {"job": "shop/cart"},
        {"container": "cart", "job": "kubelet", "namespace": "shop"},
        {"pod": "cart-7d9f8c6b5-x2k4p", "container": "app"},
        {"pod": "cart-bcdfghjkl-mnpqr"},
        {"pod": "cart-0"},
        {"service.name": "cart"},
        {"job": "pushgateway", "exported_job": "cart"},
        {"deployment": "cart", "job": "kube-state-metrics"},
        {"instance": "cart:9100", "job": "node", "device": "sda"},
    ],
)
def test_these_are_all_one_thing(labels):
    assert subject_of(labels).name == "cart"


def test_a_name_with_a_dash_keeps_it():
    assert subject_of({"pod": "cart-cache-7d9f8c6b5-x2k4p"}).name == "cart-cache"


@pytest.mark.parametrize(
    ("other", "start", "count"),
    [
        ({"pod": "cart-7d9f8c6b5-x2k4p"}, 53, 1),
        ({"container": "cart", "namespace": "shop"}, 58, 1),
        ({"container": "cart", "namespace": "staging"}, 53, 2),
        ({"job": "search", "namespace": "shop"}, 50, 2),
        ({"job": "cart"}, 120, 2),
    ],
)
def test_episodes_that_begin_together_join_by_their_labels(other, start, count):
    latency = Fleet("latency", [{"job": "cart", "namespace": "shop"}]).fault(0, 50, 200, 2)
    assert len(pages(run(latency, Fleet("errors", [other]).fault(0, start, 60, 2)))) == count


def test_the_topology_joins_callers_with_what_they_call_but_not_siblings():
    def count(a, b, calls):
        return len(pages(run(Fleet("w", [a, b]).fault(0, 50, 60, 2).fault(1, 52, 60, 2), calls=calls)))

    assert (count("db", "checkout", CALLS), count("db", "checkout", ()), count("db", "search", CALLS)) == (
        1,
        2,
        2,
    )


def test_a_cascade_is_one_page_that_names_its_cause_first_and_resolves_once():
    latency = Fleet("latency", ["web", "checkout", "orders", "search"], query="latency_seconds")
    latency.fault(2, 51, 25, 5, 5).fault(1, 52, 25, 4, 5).fault(0, 53, 25, 2, 5)
    cpu = Fleet("cpu", [{"container": "db"}], alert={"enabled": False}).fault(0, 50, 300, 3, 5)
    pager = run(latency, cpu, calls=CALLS)
    [incident], [page] = pager.ledger.incidents.values(), pages(pager)
    assert page.notice.suspects[0].labels == {"container": "db", "watch": "cpu"}
    assert page.notice.summary.endswith("suspect db")
    assert 85 < minute(incident.ended) < 95
    assert len(incident.members) == 4


def test_evidence_alone_makes_no_incident():
    assert not run(
        Fleet("cpu", names(9), alert={"enabled": False}).fault(slice(9), 50, 99, 0)
    ).ledger.incidents


def test_too_many_at_once_join_across_watches():
    fleets = [Fleet(name, [name]).fault(0, 50 + at, 60, 2) for at, name in enumerate(["a", "b", "c"])]
    assert len(pages(run(*fleets))) == 1


def test_what_is_usual_in_a_restless_fleet_is_no_crowd():
    rng, fleet = (
        np.random.default_rng(0),
        Fleet("w", [{"job": "api", "id": each} for each in names(400)], 1500),
    )
    for row in range(1, 400):
        fleet.fault(row, rng.integers(1500), 1, 2)
    pager = run(fleet.fault(0, 1200, 200, 2))
    [incident] = pager.ledger.incidents.values()
    assert len(incident.members) == 1


def test_a_failure_that_rolls_through_a_restless_fleet_is_no_storm():
    rng, fleet = np.random.default_rng(0), Fleet("w", names(400), 500)
    for row in range(10, 400):
        fleet.fault(row, rng.integers(500), 1, 2)
    for row in range(10):
        fleet.fault(row, 300 + 4 * row, 150, 0)
    assert paged_at(run(fleet)) == [302, 306]


def test_a_crowd_is_not_swallowed_by_another_watch_that_has_just_paged():
    mail = Fleet("mail", ["mail"], alert={"for": "0s"}).fault(0, 50, 300, 2)
    assert paged_at(run(mail, Fleet("w", names(12)).fault(slice(12), 55, 60, 0.6))) == [50, 61]


def test_an_unrelated_fault_during_an_open_incident_pages():
    fleet = Fleet("w", names(40)).fault(slice(5), 50, 200, 2).fault(9, 100, 50, 2)
    first, second = pages(run(fleet))
    assert second.notice.series == [{"job": "service9", "watch": "w"}]
    assert len(first.notice.series) == 5


def test_stragglers_of_a_wide_incident_and_new_pods_of_a_sick_service_join_it():
    wide = Fleet("w", names(12)).fault(slice(8), 50, 200, 0.5).fault(9, 120, 50, 0.7)
    pods = (
        Fleet("w", [{"pod": f"cart-7d9f8-x2k4{at}"} for at in range(2)])
        .fault(0, 50, 200, 2)
        .fault(1, 150, 50, 2)
    )
    assert paged_at(run(wide)) == paged_at(run(pods)) == [56]


def test_a_slow_ebb_that_reaches_one_series_after_another_is_one_page():
    fleet = Fleet("w", names(12))
    for row, delay in enumerate([0, 13, 35, 36, 58, 59, 72, 85, 96, 100, 105, 130]):
        fleet.values[row] *= np.interp(np.arange(400), [50 + delay, 230 + delay], [1, 0.5])
    assert len(pages(run(fleet))) == 1


def test_a_late_outage_as_large_as_a_wide_incident_s_own_pages_and_leads_the_notice():
    _, second = pages(run(Fleet("w", names(12)).fault(slice(3), 50, 300, 0).fault(9, 200, 50, 0)))
    assert second.notice.summary.startswith("w of service9 is 0")


@pytest.mark.parametrize("label", ["instance", "pod", "mountpoint"])
def test_a_second_host_or_disk_that_fails_later_is_a_fault_of_its_own(label):
    fleet = Fleet("w", [{"job": "pg", label: f"pg-{at}"} for at in range(2)])
    assert paged_at(run(fleet.fault(0, 50, 300, 0).fault(1, 200, 50, 0))) == [52, 202]


def test_one_service_in_many_clusters_is_many_things_at_once():
    fleet = Fleet("w", [{"job": "web", "cluster": each} for each in names(500)], steps=10)
    [page] = pages(run(fleet.fault(slice(None), 3, 5, 0)))
    assert " in service" in page.notice.summary


def test_a_blip_that_is_over_does_not_make_a_crowd_of_two_faults():
    cpu = Fleet("cpu", ["batch"], alert={"enabled": False}).fault(0, 104, 1, 2)
    assert len(pages(run(cpu, Fleet("w", ["cart", "search"]).fault(0, 100, 30, 2).fault(1, 110, 99, 2)))) == 2


def test_ten_pods_that_move_together_are_one_finding():
    pods = [{"job": "cart", "pod": f"cart-7d9f8-x2k4{at}"} for at in range(10)]
    [ten], [one] = (pages(run(Fleet("w", pods).fault(slice(count), 50, 60, 2))) for count in (10, 1))
    assert ten.gravity == one.gravity
    assert len(ten.notice.series) == 1
    assert "and 9 more series" in ten.notice.description


def test_ten_thousand_series_at_once_are_one_page():
    [page] = pages(run(Fleet("w", names(10_000), steps=10).fault(slice(None), 3, 5, 0)))
    assert "and 9,999 more series moved" in page.notice.summary
    assert len(page.notice.description) < 1000


def test_traffic_that_falls_everywhere_is_blamed_on_where_it_enters_or_on_nobody():
    fleet = (
        Fleet("traffic", ["db", "orders", "checkout", "web"])
        .fault(slice(4), 50, 60, 0.6)
        .fault(0, 50, 60, 0.9)
    )
    [told], [untold] = pages(run(fleet, calls=CALLS)), pages(run(fleet))
    assert told.notice.summary.endswith("suspect web")
    assert told.notice.suspects[0].reason.endswith("behind it lost work too")
    assert "suspect" not in untold.notice.summary
    assert "none stands out" in untold.notice.description
