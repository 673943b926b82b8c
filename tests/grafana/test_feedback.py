"""Reading annotations that people made."""

import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Grafana, Watch
from oddmeter.grafana.feedback import Feedback
from tests.grafana.fake import TOKEN
from tests.support import faults
from tests.support.waiting import until

NOW = 1_800_000_000
SHOP, NODES = (build(Watch, name=name, query="up") for name in ("shop", "nodes"))
SERIES = {
    "cart": {"service": "cart", "instance": "db:9100"},
    "pay": {"service": "pay", "__name__": "latency", "watch": "theirs"},
    "odd": {"service": 'a.*"|\\'},
    "otel": {"service.name": "cart", "app.kubernetes.io/name": "shop"},
}


def polled(server, clock=lambda: NOW, **settings):
    endpoint = build(Grafana, url=server.url, **settings or {"token": TOKEN})
    feedback = Feedback(endpoint, [SHOP, NODES], server.folder, clock)
    feedback.poll()
    return feedback


@pytest.mark.parametrize(
    ("tags", "watches", "series"),
    [
        ([], "shop nodes", "cart pay odd otel"),
        (["watch=shop", "postmortem"], "shop", "cart pay odd otel"),
        (["watch:shop", "service: cart"], "shop", "cart"),
        (["watch=shop", "watch=nodes", "service=cart", "service=pay"], "shop nodes", "cart pay"),
        (["instance=db:9100"], "shop nodes", "cart"),
        (["service=cart", "zone=a"], "shop nodes", ""),
        (["metric=latency", "exported_watch=theirs"], "shop nodes", "pay"),
        (['service=a.*"|\\'], "shop nodes", "odd"),
        (["watch=shop", "service.name=cart"], "shop", "otel"),
        (["service_name=cart", "app_kubernetes_io_name=shop"], "shop nodes", "otel"),
        (["app.kubernetes.io/name:shop"], "shop nodes", "otel"),
        (['watch="shop"', '"service.name"="cart"'], "shop", "otel"),
        (["watch=shop", "größe=1"], "shop", ""),
        (["watch=shop", "service!=cart"], "shop", ""),
        (["watch=shop", "=cart"], "shop", ""),
        (["watch=shop", "service="], "shop", "otel"),
        (["service=.*"], "shop nodes", ""),
        (["oddmeter:episode", "oddmeter:series-01", "service=pay"], "shop nodes", "pay"),
    ],
)
def test_tags_choose_watches_and_series(server, grafana, tags, watches, series):
    grafana.annotate(NOW - 600, NOW - 300, "oddmeter:incident", *tags)
    feedback = polled(server)
    assert [watch.name for watch in (SHOP, NODES) if feedback.incidents(watch)] == watches.split()
    [incident] = feedback.incidents(SHOP)
    assert (incident.start, incident.end) == (NOW - 600, NOW - 300)
    touched = incident.matches(list(SERIES.values()))
    assert [name for name, hit in zip(SERIES, touched, strict=True) if hit] == series.split()


def test_a_click_between_two_points_covers_both(server, grafana):
    grafana.annotate(NOW - 90.5, NOW - 90.5, "oddmeter:incident")
    [incident] = polled(server).incidents(SHOP)
    assert (incident.start, incident.end) == (NOW - 120, NOW - 60)


def test_all_of_the_history_is_read_and_a_deletion_is_seen(server, grafana):
    ids = [grafana.annotate(NOW - 3600 * age, NOW - 3600 * age, "oddmeter:incident") for age in range(400)]
    feedback = polled(server)
    assert len(feedback.incidents(SHOP)) == 14 * 24 + 1
    del grafana.annotations[ids[0]]
    feedback.poll()
    assert len(feedback.incidents(SHOP)) == 14 * 24


def test_a_new_normal_is_due_from_its_time_for_a_day(server, grafana):
    now = NOW
    number = grafana.annotate(NOW + 30, NOW + 30, "oddmeter:new-normal", "watch=shop")
    feedback = polled(server, lambda: now)
    assert not feedback.new_normals(SHOP)
    now += 30
    assert [(each.id, each.match) for each in feedback.new_normals(SHOP)] == [(number, "{}")]
    assert not feedback.new_normals(NODES)
    now += 86401
    assert not feedback.new_normals(SHOP)


def test_a_new_normal_for_everything_is_refused_with_one_warning(server, grafana, caplog):
    grafana.annotate(NOW, NOW, "oddmeter:new-normal")
    feedback = polled(server)
    feedback.poll()
    assert not feedback.new_normals(SHOP)
    assert caplog.text.count("needs a tag such as watch=NAME") == 1


@pytest.mark.parametrize(
    "fault", [faults.reply(503), faults.html, faults.disconnect, faults.reply(200, [{}])]
)
def test_a_failure_is_counted_and_forgets_nothing(server, grafana, caplog, fault):
    grafana.annotate(NOW - 600, NOW - 300, "oddmeter:incident")
    feedback = polled(server)
    server.behaviour = fault
    feedback.poll()
    feedback.poll()
    assert (feedback.errors, len(feedback.incidents(SHOP))) == (2, 1)
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_incidents_outlast_a_restart_while_grafana_is_away(server, grafana):
    _, deleted = (grafana.annotate(NOW - age, NOW - age, "oddmeter:incident") for age in (600, 60))
    feedback = polled(server)
    del grafana.annotations[deleted]
    feedback.poll()
    server.behaviour = faults.reply(503)
    assert [incident.start for incident in polled(server).incidents(SHOP)] == [NOW - 600]


def test_a_rotated_token_is_picked_up(server, tmp_path):
    (tmp_path / "token").write_text("expired")
    feedback = polled(server, token_file=str(tmp_path / "token"))
    (tmp_path / "token").write_text(TOKEN)
    feedback.poll()
    assert feedback.errors == 1


def test_nothing_waits_for_a_grafana_that_hangs(server):
    server.behaviour = faults.hang
    feedback = Feedback(build(Grafana, url=server.url, timeout="1h"), [SHOP], server.folder)
    feedback.start()
    until(lambda: server.requests)
    assert feedback.incidents(SHOP) == feedback.new_normals(SHOP) == []
    feedback.stop()
    assert not feedback.polled.is_set()
