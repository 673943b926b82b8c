import time

import pytest
import time_machine

from oddmeter.config.schema import Config
from oddmeter.service import clock
from oddmeter.service.exporter import Exporter
from oddmeter.service.tasks import Shard
from oddmeter.storage.directory import Directory
from tests.service import live
from tests.support.waiting import until


def test_scoring_follows_prometheus_s_time_through_jumps_of_this_machine_s_clock(
    prometheus, unique, tmp_path, monkeypatch, request
):
    monkeypatch.setattr(clock, "CHECK_EVERY", 0)
    live.seed(prometheus, unique)
    config = Config.model_validate(live.config(prometheus.url, unique, write_url=prometheus.write_url))
    exporter = Exporter(config, Shard(), Directory(tmp_path), 1)
    request.addfinalizer(exporter.close)
    exporter.apply(config)
    boot = time.time() - time.monotonic()

    def await_score_of_the_true_present():
        wanted = boot + time.monotonic() + 1

        def newest():
            exporter.supervise()
            latest = exporter.status().watches[0].latest
            return latest and latest.start >= wanted and latest.start

        assert until(newest) == pytest.approx(boot + time.monotonic(), abs=60)

    await_score_of_the_true_present()
    for jump in (3 * 3600, -3 * 3600):
        with time_machine.travel(time.time() + jump):
            await_score_of_the_true_present()
    await_score_of_the_true_present()
    assert live.has_no_gap(live.written(prometheus, unique)["0"])
    assert not prometheus.samples(f'oddmeter_score{{watch="{unique}"}}', "4h", time.time() + 4 * 3600 + 60)
