import numpy as np
import pytest

from oddmeter.config.schema import Prometheus
from oddmeter.incidents.ledger import Hindcast
from oddmeter.service.gathering.store import Hindcasts, IncidentStore
from oddmeter.service.runner.store import Store
from oddmeter.service.tasks import Task
from oddmeter.service.trainer import hindcasting
from oddmeter.storage.directory import Directory
from oddmeter.training import hindcast
from oddmeter.training.archive import Archive
from oddmeter.training.train import train
from tests.pipeline.fleet import Fleet, watch_with


@pytest.mark.parametrize("has_outage", [False, True])
def test_of_many_series_those_with_each_days_gravest_faults_are_replayed(tmp_path, monkeypatch, has_outage):
    values = np.random.default_rng(0).normal(100, 1, (12, 4 * 1440))
    for pod, (first, factor) in {2: (3300, 1.5), 5: (3600, 0.2), 7: (4900, 4)}.items():
        values[pod, first : first + 40] *= factor
    outage = [0, 1, 3, 4, 6, 8] * has_outage  # graver than all else, and in more series than are replayed
    values[outage, 2000:2040] *= 50
    values[9, 3000] *= 100  # a blip, which never fires
    fleet, watch = Fleet(values), watch_with(history="4d", detectors=["seasonal"])
    task, history = Task(Prometheus(url="http://127.0.0.1"), watch, None), tmp_path / "history"
    data = Archive(watch, fleet.at(4 * 1440), history, task.history_fingerprint).gather(fleet, 12)
    store = Store(Directory(tmp_path).folder("w"), task.model_fingerprint)
    store.save_model(model := train(watch, data), "")

    def episodes():
        found = hindcasting.run_stored_hindcast(task, store.folder.file("model"), history).episodes
        return {each.labels["pod"]: (each.first, each.size) for each in found}

    whole = episodes()
    assert set(whole) == {"2", "5", "7", *map(str, outage)}
    monkeypatch.setattr(hindcast, "MOST_ENTITIES", 2 + has_outage)
    some = episodes()
    assert some.items() <= whole.items()
    assert some.keys() - set(map(str, outage)) == {"5", "7"}
    assert len(some) == 2 + has_outage
    assert {each.labels["pod"] for each in hindcast.run_hindcast(watch, fleet, model).episodes} == set(some)


def test_the_empty_hindcast_of_a_watch_with_a_limit_goes_with_the_limit(tmp_path):
    server, hindcasts = Prometheus(url="http://127.0.0.1"), Hindcasts(IncidentStore(Directory(tmp_path)))
    limited, plain = (Task(server, watch, None) for watch in (watch_with(limit={"above": 1}), watch_with()))
    hindcasts.configure([limited])
    hindcasts.add(limited.name, limited.hindcast_fingerprint, Hindcast(limited.name, 0, 1, []))
    assert hindcasts.known
    hindcasts.configure([plain])
    assert hindcasts.lacks(plain.name, plain.hindcast_fingerprint)
