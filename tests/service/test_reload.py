import signal

import pytest
import yaml

from oddmeter.service.serve import ConfigFile
from tests.service import live

RELOADED = "oddmeter_config_last_reload_successful"


def test_a_reload_touches_only_what_changed(prometheus, start_exporter, unique):
    live.seed(prometheus, unique)

    def watches(**edits):
        return live.config(
            prometheus.url,
            *({"name": f"{unique}_{name}", "query": unique} | edit for name, edit in edits.items()),
            write_url=prometheus.write_url,
        )

    exporter = start_exporter(watches(same={}, threshold={}, query={}, incident={}, removed={}))
    live.await_state(exporter, "scoring")
    live.await_written(exporter, prometheus, f"{unique}_removed")
    edits = {
        "same": {},
        "threshold": {"sensitivity": 0.01},
        "query": {"query": f'{unique}{{pod="0"}}'},
        "incident": {"incidents": [{"start": 1_700_000_000, "end": 1_700_000_060}]},
        "added": {},
    }
    exporter.configure(watches(**edits))
    wanted = {"same": 1, "threshold": 1, "query": 2, "incident": 2, "added": 1}
    exporter.until(lambda: {name: live.fits(exporter, f"{unique}_{name}") for name in wanted} == wanted)

    same, quieter = (
        live.await_written(exporter, prometheus, f"{unique}_{name}")["0"] for name in ("same", "threshold")
    )
    assert live.has_no_gap(same)
    assert quieter[max(same.keys() & quieter.keys())] < same[max(same.keys() & quieter.keys())] / 10
    assert live.scores(exporter, watch=f"{unique}_query").keys() == {"0"}
    exporter.until(lambda: prometheus.by("pod", f'oddmeter_score{{watch="{unique}_query"}}').keys() == {"0"})
    assert f"{unique}_removed" not in exporter.get("/metrics").text
    assert not prometheus.query(f'oddmeter_score{{watch="{unique}_removed"}}')


def test_a_bad_file_keeps_the_old_config_until_a_good_one_comes(prometheus, start_exporter, unique):
    live.seed(prometheus, unique)
    good = live.config(prometheus.url, unique)
    exporter = start_exporter(good)
    for bad, cause in (
        (good | {"watchs": []}, "unknown key"),
        (good | {"storage": {"path": "x"}}, "takes a restart"),
    ):
        exporter.configure(bad)
        exporter.until(lambda cause=cause: cause in exporter.problems())
        assert exporter.metric(RELOADED) == 0
        live.await_tick(exporter, unique)

    exporter.configure(good)
    exporter.until(lambda: exporter.metric(RELOADED) == 1)
    exporter.send_signal(signal.SIGHUP)
    exporter.until(lambda: exporter.log.count("reloaded") == 2)


@pytest.fixture
def config_map(tmp_path):
    """A config mounted as the kubelet does it, and a function that updates it."""

    def update(version):
        (tmp_path / version).mkdir()
        (tmp_path / version / "oddmeter.yml").write_text(
            yaml.safe_dump(live.config("http://unused", version))
        )
        (tmp_path / "..data_tmp").symlink_to(version)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    update("first")
    (tmp_path / "oddmeter.yml").symlink_to("..data/oddmeter.yml")
    return ConfigFile(tmp_path / "oddmeter.yml"), update


def test_a_swap_of_symlinks_is_a_change(config_map):
    file, update = config_map
    file.load()
    assert not any(file.has_changed() for _ in range(3))
    update("second")
    assert any(file.has_changed() for _ in range(2))
    assert file.load().watches[0].name == "second"
    assert not file.has_changed()


def test_a_file_that_is_still_being_written_is_not_yet_a_change(config_map):
    file, _ = config_map
    file.load()
    whole = file.path.read_text() + "# more"
    for size in (0, 10, len(whole)):
        file.path.write_text(whole[:size])
        assert not file.has_changed()
    assert file.has_changed()
