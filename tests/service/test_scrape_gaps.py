"""A gap in Prometheus's own scrapes pages nobody, is not learnt, and hides no fault."""

import math
import time
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oddmeter.frame import Frame, Gap
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.sources.gaps import scrape_gaps
from oddmeter.sources.heartbeat import SLOT
from oddmeter.sources.prometheus import PrometheusSource
from oddmeter.training.archive import Archive
from oddmeter.training.train import train
from tests.backtest.making import backtest, read_scores
from tests.pipeline.fleet import Fleet, steady, watch_with
from tests.service import live
from tests.sources.reading import open_client
from tests.sources.scrapes import HOUR, MINUTE, START, Scrapes
from tests.support import faults
from tests.support.backends import scraping
from tests.support.command import write_config


@pytest.mark.parametrize("missing", ["gap", "zero"])
def test_a_backtest_pages_for_the_fault_alone(start_prometheus, tmp_path, missing):
    """Two gaps are scored and one is learnt. During the last, a service loses all its traffic."""
    server, scrapes = start_prometheus(), Scrapes(length=16 * HOUR)
    for start, length in ((5 * HOUR, 2 * HOUR), (12 * HOUR, MINUTE), (13 * HOUR, 2 * HOUR)):
        scrapes.stop(start + 10, start + length + 10)
    scrapes.counter[0, 14 * HOUR :] *= 0
    scrapes.store(server, "requests_total")
    watch = {"name": "w", "query": "sum by (service) (rate(requests_total[5m]))", "missing": missing}

    def run(history, **prometheus):
        config = {"prometheus": {"url": server.url, **prometheus}, "watches": [watch]}
        output = backtest(
            *("--config", write_config(tmp_path / "oddmeter.yml", config), "--scores", tmp_path / "out.csv"),
            *("--history", history, "--duration", "5h", "--end", START + 16 * HOUR - MINUTE),
        )
        times, scores = read_scores(tmp_path / "out.csv")
        return output, [(times[score > 1.5] - START).tolist() for score in scores.values()]

    output, (stopped, *others) = run("10h")
    assert stopped == list(range(15 * HOUR + 6 * MINUTE, int(stopped[-1]) + 1, MINUTE))
    assert len(stopped) > 45
    assert not any(others)
    assert "scrapes left 2h11m unscored" in " ".join(output.split())
    assert all(run("210m", find_gaps=False)[1])


def test_a_real_restart_is_a_gap_and_a_real_removal_is_none(start_prometheus, fault_server):
    target = fault_server()
    target.behaviour = lambda request: faults.reply(200, f"requests_total {100 * time.time()}\n")(request)
    server = start_prometheus(config=scraping(target.url.removeprefix("http://")))
    client, watch = open_client(server), watch_with(query="rate(requests_total[3s])", step="1s")
    source = PrometheusSource(client, watch, gaps=scrape_gaps(client))

    def scrape(times):
        target.requests.clear()
        server.until(lambda: len(target.requests) >= times)

    scrape(4)
    server.stop()
    # It takes 5 s more to scrape. A gap of up to 12 s is found or not by where in a slot it starts.
    time.sleep(7)
    server.start()
    scrape(4)
    server.configure(scraping())
    server.until(lambda: not server.query("up"))

    ((_, ups),) = server.samples("up")
    last, resumed = max(pairwise(ups), key=lambda pair: pair[1] - pair[0])
    removed = math.ceil(max(ups))
    assert resumed - last > 2 * SLOT + 2
    frame = source.read(math.ceil(last), removed + 2)
    (gap,) = frame.gaps
    times = frame.block.times
    missing = times[np.isnan(frame.block.values[0, 0]) & (times < resumed + 1)]
    assert len(missing) >= 10
    assert gap.start <= missing[missing > last + 1][0] < resumed + 1 <= gap.end
    assert not source.read(removed + 8, removed + 60).gaps  # nor will there be a scrape


def test_a_blind_watch_says_so_and_publishes_no_score(prometheus, start_exporter, unique):
    times, _ = live.seed(prometheus, unique)
    prometheus.seed([{"__name__": f"{unique}_up"}], times[: live.PAST - 60], 1.0)
    config = live.config(prometheus.url, unique, heartbeat=f"{unique}_up")
    config["defaults"]["missing"] = "zero"
    exporter = start_exporter(config)
    live.await_state(exporter, "blind")
    assert exporter.metric("oddmeter_watch_series", state="blind") == 3
    assert not exporter.metrics("oddmeter_score") + exporter.metrics("oddmeter_absent")
    assert all(words in exporter.problems() for words in ("leaves series unscored", "query of 3 series"))


class Interrupted(Fleet):
    """Prometheus was away for the points of `gap`, and the first and last of them have dipped."""

    def __init__(self, values, gap):
        super().__init__(values)
        values[:, gap], self._gap = np.nan, Gap(self.at(gap[0]), self.at(gap[-1]) + 1)
        values[:, [gap[0], gap[-1]]] = 50

    def read(self, start, end):
        frame = super().read(start, end)
        return Frame(
            frame.block, frame.labels, [self._gap] * (start < self._gap.end and end > self._gap.start)
        )


def test_a_gap_is_not_learnt_from_stored_history_either(tmp_path):
    fleet = Interrupted(steady(3, 800), range(250, 550))
    watch, until = watch_with(history="800m", missing="zero"), fleet.at(800)
    whole = Fleet(steady(3, 800))
    marked = {"start": fleet.at(250), "end": fleet.at(549)}
    wanted = whole.fit(watch_with(history="800m", missing="zero", incidents=[marked]), 800).arrays
    for _ in ("fetched", "stored"):
        fleet.reads.clear()
        model = train(watch, Archive(watch, until, tmp_path, "a").gather(fleet, 3)).arrays
        for name, array in wanted.items():
            assert_array_equal(model[name], array, name)
    assert fleet.reads == [(fleet.at(400), fleet.at(500)), (fleet.at(300), fleet.at(400))]  # which are empty


@pytest.mark.parametrize("stops", [[700], range(301, 701), range(310, 701, 39)])
def test_a_gap_longer_than_forget_after_forgets_nothing(stops):
    fleet = Interrupted(steady(3, 700), range(400, 600))
    watch = watch_with(history="5h", missing="zero", forget_after="1h")
    pipeline = Pipeline(watch, fleet.at(300))
    pipeline.adopt(fleet.fit(watch, 300))
    scores = fleet.play(pipeline, *stops)
    assert np.isnan(scores[:, 400:600]).all()
    assert (scores[:, 600:] < 1.5).all()
