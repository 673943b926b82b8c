import csv
import time

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file

from tests.backtest.making import backtest, read_scores
from tests.service import live
from tests.support.backends import Prometheus, VictoriaMetrics, scraping
from tests.support.command import oddmeter
from tests.support.locations import shared

DETECTORS = ["donut", "gaussian", "rrcf", "seasonal"]


class ScrapingVictoriaMetrics(VictoriaMetrics):
    def __init__(self, directory):
        super().__init__(directory, ["-search.latencyOffset=1s", "-promscrape.config=scrape.yml"])
        (directory / "scrape.yml").write_text("scrape_configs: []")

    def configure(self, config):
        (self.directory / "scrape.yml").write_text(yaml.safe_dump(config))
        assert self.get("/-/reload").ok


@pytest.mark.parametrize("kind", [Prometheus, ScrapingVictoriaMetrics])
def test_each_detector_catches_an_incident_in_one_series_by_both_routes(
    kind, start, start_exporter, tmp_path
):
    backend = start(kind(tmp_path / "backend"))
    live.seed(backend, "traffic", past=3600)
    query = "traffic + on (pod) (surge or on (pod) traffic * 0)"
    watches = [
        {"name": detector, "query": query, "history": "1h", "detectors": [detector]} for detector in DETECTORS
    ]
    exporter = start_exporter(live.config(backend.url, *watches, write_url=backend.write_url, delay="2s"))
    backend.configure(scraping(exporter.address, scrape_interval="1s"))
    live.await_state(exporter, "scoring")
    backend.until(lambda: backend.query('oddmeter_score{job="oddmeter"}'))

    onset = int(time.time()) + 5
    backend.seed([{"__name__": "surge", "pod": "1"}], np.arange(onset, onset + 200), 40)

    def anomalous(route):
        peaks = f'max_over_time(oddmeter_score{{job="{route}"}}[{int(time.time()) - onset + 6}s]) > 1'
        return {(labels["watch"], labels["pod"]) for labels, _ in backend.query(peaks)}

    wanted = {(detector, "1") for detector in DETECTORS}
    for route in ("", "oddmeter"):  # only a scrape adds a job
        exporter.until(lambda route=route: anomalous(route) >= wanted, every=0.5)
        assert anomalous(route) == wanted
        assert backend.value(f'count(oddmeter_score{{job="{route}"}})') == 3 * len(DETECTORS)


def test_live_and_backtest_give_the_same_scores(prometheus, start_exporter, unique, tmp_path):
    live.seed(prometheus, unique, future=0)
    settings = live.config(prometheus.url, unique, write_url=prometheus.write_url, delay="3s")
    del settings["defaults"]["detectors"]
    exporter = start_exporter(settings)
    fitted_at = int(load_file(live.await_file(exporter, unique, "model"))["fit/until"])
    compared = int(time.time()) + 2 + np.arange(5)
    values = np.random.default_rng(1).normal(100, 1, (3, len(compared)))
    values[0, 2:] += 30
    prometheus.seed([{"__name__": unique, "pod": str(pod)} for pod in range(3)], compared, values)
    exporter.until(lambda: compared[-1] in live.written(prometheus, unique).get("0", {}), every=0.5)

    read = prometheus.query_range(unique, fitted_at - 300, compared[-1], 1)
    with (tmp_path / "in.csv").open("w") as file:
        header = ["timestamp", *(f'{unique}{{pod="{labels["pod"]}"}}' for labels, _ in read)]
        csv.writer(file).writerows(
            [header, *([at, *(points[at] for _, points in read)] for at in read[0][1])]
        )
    oddmeter("backtest", "--input", "in.csv", "--history", "5m", "--scores", "out.csv", cwd=tmp_path)
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))[-len(compared) :]

    for pod, points in live.written(prometheus, unique).items():
        (column,) = (name for name in rows[0] if f'pod="{pod}"' in name)
        assert_allclose(
            [points[at] for at in compared], [float(row[column]) for row in rows], rtol=1e-3, atol=1e-3
        )
    assert max(live.written(prometheus, unique)["0"][at] for at in compared) > 1


def test_real_series_score_as_in_a_backtest_at_the_shipped_defaults(
    prometheus, start_exporter, unique, tmp_path
):
    """Each series is moved in time so that it ends eight minutes into an incident, or a day earlier."""
    corpus = np.load(shared("corpus/wsd.npz"))
    values, labels, day = corpus["values"][:, 0], corpus["labels"].astype(bool), 1440
    lasting = np.lib.stride_tricks.sliding_window_view(labels, 8, axis=1).all(axis=2)
    lasting[:, : 13 * day] = False
    rows = np.flatnonzero(lasting.any(axis=1))[:12]
    times = (int(time.time()) // 60 - 60 + np.arange(-12 * day, 0)) * 60
    for moment, back in (("incident", 0), ("calm", day)):
        ends = lasting[rows].argmax(axis=1) + 8 - back
        series = [{"__name__": unique, "pod": str(row), "moment": moment} for row in rows]
        prometheus.seed(
            series, times, [values[row, end - len(times) : end] for row, end in zip(rows, ends, strict=True)]
        )

    def config(now):
        return {
            "prometheus": {"url": prometheus.url, "delay": live.delay_until(now)},
            "remote_write": {"url": prometheus.write_url},
            "watches": [{"name": unique, "query": unique}],
        }

    exporter = start_exporter(config(times[-60]))
    live.await_state(exporter, "scoring")
    fitted_at = int(load_file(live.await_file(exporter, unique, "model"))["fit/until"])
    exporter.configure(config(times[-1]))
    selector = f'oddmeter_score{{watch="{unique}"}}'
    exporter.until(lambda: len(prometheus.samples(selector, "30s", times[-1])) == 2 * len(rows))

    end = times[-1] + 60
    backtest(
        *("--config", exporter.config_file, "--scores", tmp_path / "out.csv"),
        *("--end", end, "--duration", f"{end - fitted_at}s", "--history", "14d"),
    )
    replayed_times, replayed = read_scores(tmp_path / "out.csv")
    compared, alarms = times[-45:], set()  # the first few were scored while it was fitting
    for series, points in prometheus.samples(selector, "1h", times[-1]):
        (wanted,) = (
            column[np.isin(replayed_times, compared)]
            for name, column in replayed.items()
            if f'pod="{series["pod"]}"' in name and series["moment"] in name
        )
        scores = np.array([points.get(at, np.nan) for at in compared])
        assert_allclose(scores, wanted, rtol=1e-5, atol=1e-5)
        assert_array_equal(scores > 1, wanted > 1)
        alarms |= {series["moment"]} if (scores > 1).any() else set()
    assert "incident" in alarms
