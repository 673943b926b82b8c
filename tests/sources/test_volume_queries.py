"""The query for a watch's volume: derived, read from a real server, and stored."""

import numpy as np
import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Prometheus, Watch
from oddmeter.errors import OddmeterError
from oddmeter.service.tasks import Task
from oddmeter.sizing.estimate import estimate
from oddmeter.training.archive import Archive
from oddmeter_models.options import Statistic
from tests.pipeline.fleet import Fleet, steady, watch_with
from tests.sources.reading import STEP, open_client, open_source, past, read
from tests.support import faults

BAD, ALL = 'sum by (job) (rate(X_total{code=~"5\\\\d."}[5m]))', "sum by (job) (rate(X_total[5m]))"
SHARE = Statistic("share", 300)
SHAPES = {
    f"{BAD} / {ALL}": SHARE,
    f"1 - {BAD} / ({ALL} > 0)": SHARE,
    f"100 * ({BAD} or 0 * {ALL}) / {ALL}": Statistic("share", 300, 100),
    f"({BAD} or {ALL} * 0) / {ALL} * 100 # {{": Statistic("share", 300, 100),
    f"{BAD} / {ALL}".replace("rate", "increase"): SHARE,
    '1000 * sum(rate(X_sum[5m])) / sum(rate({__name__=~"X_c\\\\w+"}[5m]))': Statistic("mean", 300),
    "histogram_quantile(0.9, sum by (job, le) (rate(X_bucket[5m])))": Statistic("quantile", 300, 1, 0.9),
}


@pytest.fixture(scope="module")
def counters(prometheus):
    """A hundred requests a minute."""
    times, job = past(30), {"job": "api"}
    series = [
        ({"__name__": "volume_total", "code": "200"}, 99),
        ({"__name__": "volume_total", "code": "500"}, 1),
        ({"__name__": "volume_sum"}, 7),
        ({"__name__": "volume_count"}, 100),
        ({"__name__": "volume_bucket", "le": "1"}, 95),
        ({"__name__": "volume_bucket", "le": "+Inf"}, 100),
    ]
    prometheus.seed(
        [job | labels for labels, _ in series], times, [rise * np.arange(30) for _, rise in series]
    )
    return times[-10:]


@pytest.mark.parametrize("query", SHAPES)
def test_a_volume_is_derived_and_read(prometheus, counters, query):
    assert watch_with(query=query).recipe.statistic == SHAPES[query]
    frame = read(open_source(prometheus, query=query.replace("X", "volume")), counters)
    np.testing.assert_allclose(frame.block.auxiliary["volume"], np.full((1, 10), 500))


@pytest.mark.parametrize(
    "query",
    [
        ALL,
        f"{ALL} / scalar(up)",
        "rate(a_total[5m]) / rate(a_total[1h])",
        "avg(rate(a_total[5m])) / avg(rate(b_total[5m]))",
        "rate(throttled_seconds_total[5m]) / rate(cpu_seconds_total[5m])",
        f"{BAD} / {ALL} > bool 0",
        "not_promql(",
    ],
)
def test_other_queries_have_none(query):
    assert not watch_with(query=query, check_query=False).auxiliary


def test_a_partition_reads_its_own_volume():
    query = "rate(a_total{$partition}[$__rate_interval]) / rate(b_total{$partition}[$__rate_interval])"
    watch = watch_with(query=query, partition={"by": "job", "count": 2})
    assert watch.auxiliary["volume"].query == "(rate(b_total{$partition}[4m])) * 240"


@pytest.mark.parametrize(
    ("volume", "events"),
    [
        ("increase(volume_total[5m])", 500),
        ("sum(increase(volume_total[5m]))", 500),
        ('label_replace(vector(1), "job", "other", "", "")', np.nan),
    ],
)
def test_a_volume_is_matched_on_the_labels_that_both_have(prometheus, counters, volume, events):
    frame = read(open_source(prometheus, query="rate(volume_sum[5m])", volume=volume), counters)
    np.testing.assert_allclose(frame.block.auxiliary["volume"], np.full((1, 10), events))


def test_only_a_volume_that_was_written_can_stop_a_watch(prometheus, counters, fault_server, caplog):
    query, proxy = f"{BAD} / {ALL}".replace("X", "volume"), fault_server(prometheus.url)
    proxy.script = [faults.forward(prometheus.url)] + [faults.reply(400)] * 20
    block = read(open_source(proxy, query=query), counters[-1:]).block
    assert block.values.item() == pytest.approx(0.01)
    assert np.isnan(block.auxiliary["volume"]).all()
    assert "the query for its volume failed" in caplog.text
    proxy.script = [faults.forward(prometheus.url)] + [faults.reply(400)] * 20
    with pytest.raises(OddmeterError):
        read(open_source(proxy, query=query, volume="requests"), counters[-1:])


def test_the_estimate_counts_the_volume(prometheus, counters):
    def found(**keys):
        watch = watch_with(query=f"{BAD} / {ALL}".replace("X", "volume"), **keys)
        return estimate(open_client(prometheus), watch, int(counters[-1]) + STEP)

    assert (found().samples_per_minute, found(volume=False).samples_per_minute) == (2, 1)
    assert (found().silent_auxiliary, found(volume="absent_metric").silent_auxiliary) == ([], ["volume"])


@pytest.mark.parametrize("present", [np.s_[:], np.s_[::7]], ids=["dense", "sparse"])
def test_history_that_was_stored_without_a_volume_is_kept(tmp_path, present):
    values = np.full((3, 400), np.nan)
    values[:, present] = steady(3, 400)[:, present]
    fleet, watch = Fleet(values), watch_with(query=f"{BAD} / {ALL}")
    Archive(watch, fleet.at(200), tmp_path, "same").gather(fleet, 3)
    fleet.volume = 2 * values
    Archive(watch, fleet.at(400), tmp_path, "same").gather(fleet, 3)
    block = Archive(watch, fleet.at(400), tmp_path, "same").stored().history.take(np.arange(3))
    np.testing.assert_array_equal(block.values[:, 0], values[np.argsort(fleet.keys)])
    np.testing.assert_array_equal(block.auxiliary["volume"][:, 200:], 2 * block.values[:, 0, 200:])
    assert np.isnan(block.auxiliary["volume"][:, :200]).all()


def test_only_a_volume_that_is_written_changes_what_is_stored():
    def task(**keys):
        watch = build(Watch, name="w", query=f"{BAD} / {ALL}", **keys)
        return Task(build(Prometheus, url="http://127.0.0.1:1"), watch, None)

    derived, off, written = task(), task(volume=False), task(volume="requests")
    assert derived.history_fingerprint == off.history_fingerprint != written.history_fingerprint
    assert len({each.model_fingerprint for each in (derived, off, written)}) == 3
