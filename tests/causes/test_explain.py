import json
import os
import time
from contextlib import closing

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from oddmeter.causes.calls import CallGraph
from oddmeter.cli import main
from oddmeter.config.load import build
from oddmeter.config.schema import Prometheus
from oddmeter.explain.explanation import Readings, explain
from oddmeter.explain.metrics import plottable
from oddmeter.explain.output import as_text
from oddmeter.sources.client import Client
from tests.support.backends import scraping
from tests.support.command import oddmeter, write_config

SIZE, ONSET = 260, 235
END = int(time.time()) // 60 * 60 - 600
TIMES = range(END - 60 * SIZE, END, 60)
AT = TIMES[ONSET + 12]


def noise(rows=1, seed=0):
    return 100 * np.random.default_rng(seed).lognormal(0, 0.05, (rows, SIZE))


def shift(factor, first=ONSET, last=SIZE):
    return np.where((np.arange(SIZE) >= first) & (np.arange(SIZE) < last), factor, 1)


def explained(factors, **options):
    labels = [{"__name__": "load", "job": job} for job in factors]
    values = noise(len(labels)) * np.array(list(factors.values()))
    return explain(Readings(labels, [""] * len(labels), values, TIMES), AT, CallGraph(), **options)


def names(found):
    return [suspect.name for suspect in found.suspects]


@pytest.fixture
def run(tmp_path):
    """The command's text, and its JSON if it succeeds."""

    def run(*arguments, status=0):
        out = tmp_path / "out.json"
        result = CliRunner().invoke(
            main, ["explain", "--json", *map(str, [out, *arguments])], catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output, None if status else json.loads(out.read_text())

    return run


def write_csv(path, columns):
    headings = ",".join('"' + name.replace('"', '""') + '"' for name in ["timestamp", *columns])
    np.savetxt(path, np.column_stack([TIMES, *columns.values()]), "%.12g", ",", header=headings, comments="")
    return path


@pytest.mark.parametrize("first", [100, 150, 170, 180, 220, 247, 250])
def test_the_onset_is_found_wherever_it_is(first):
    found = explained({"a": shift(1), "b": shift(2, first)})
    assert (found.onset, names(found)) == (TIMES[first], ["b"])
    [trace] = found.suspects[0].clues
    assert trace.low < trace.expected < trace.high < trace.value == pytest.approx(200, rel=0.15)
    assert len(trace.points) == len(found.times)
    assert not found.notes


@pytest.mark.parametrize(
    "added", [0, np.linspace(0, np.linspace(-50, 200, 500), SIZE).T, 400 * (np.arange(SIZE) == ONSET + 12)]
)
def test_noise_trends_and_blips_are_no_change(added):
    labels = [{"job": f"j{n}"} for n in range(500)]
    found = explain(Readings(labels, [""] * 500, noise(500) + added, TIMES), AT, CallGraph())
    assert (found.onset, found.suspects) == (None, [])


def test_an_older_change_is_told_apart_from_the_incident():
    found = explained({"old": shift(3, 190), "new": shift(3)})
    assert names(found) == ["new"]
    assert [(each.labels["job"], each.onset) for each in found.earlier] == [("old", TIMES[190])]


def test_a_drop_during_the_mornings_climb_is_found_and_the_climb_is_not():
    climb = 1 + 3 * np.linspace(0, 1, SIZE) ** 3
    found = explained({f"j{n}": climb for n in range(50)} | {"dropped": climb * shift(0.4)})
    assert (found.onset, names(found)) == (TIMES[ONSET], ["dropped"])


def test_one_more_replica_is_slight_but_none_left_is_not_and_a_series_that_stops_is_told():
    series = {
        "scaled": 2 * shift(1.5),
        "down": shift(0),
        "slow": noise()[0] * shift(1.7),
        "gone": shift(np.nan, 242),
    }
    values = np.array(list(series.values()))
    found = explain(
        Readings([{"job": job} for job in series], [""] * 4, values, TIMES), TIMES[245], CallGraph()
    )
    assert names(found) == ["down", "gone", "slow", "scaled"]
    assert found.notes == ['1 series stopped, such as {job="gone"}.']


def test_a_service_that_falls_silent_is_a_suspect_but_not_one_pod_a_job_or_a_sparse_series():
    pods = {
        "db-0": shift(np.nan),
        "db-1": shift(np.nan),
        "web-0": shift(np.nan),
        "web-1": shift(1),
        "backup-0": shift(np.nan, 0, 200) * shift(np.nan),
        "sparse-0": shift(np.nan, 90, 95) * shift(np.nan),
    }
    labels = [{"__name__": "load", "pod": pod} for pod in pods]
    found = explain(Readings(labels, [""] * 6, noise(6) * list(pods.values()), TIMES), AT, CallGraph())
    assert [(each.name, each.reason) for each in found.suspects] == [("db", "reporting fell to 0")]
    assert found.onset == TIMES[ONSET]
    assert "2 -> 0" in as_text(found)


def test_a_recovery_is_told_as_one():
    [note] = explained({"a": shift(3, 220, 240)}).notes
    assert "may be a recovery" in note
    assert TIMES[220] < int(note.split()[-1].rstrip(".")) < TIMES[240]


def test_a_series_with_no_normal_range_is_not_called_normal():
    found = explained({"a": shift(1), "new": shift(np.nan, 0, 230)}, symptom={"job": "new"})
    assert (found.judged, found.notes[-1]) == (1, "The symptom itself has too few points.")


def test_a_counter_needs_no_name():
    found = plottable([{"job": "a"}], 120.0 * np.arange(SIZE)[None], TIMES, {})
    assert found.values[0, -1] == 2


def test_rare_errors_that_pause_again_are_no_change():
    assert not explained({"rare": shift(0, 0, 200) * shift(0, 222, 225) * shift(0, 240)}).suspects


def test_a_cause_may_be_ahead_of_the_symptom():
    found = explained({"web": shift(6), "db": shift(4, ONSET - 6)}, symptom={"job": "web"})
    assert (found.onset, names(found)) == (TIMES[ONSET], ["db", "web"])


def test_what_follows_the_symptom_outranks_what_does_not():
    factors = {"web": shift(2, last=250), "alike": shift(3, last=250), "other": shift(6, 246)}
    assert names(explained(factors, symptom={"job": "web"}))[0] == "alike"


def test_counters_are_known_by_metadata_by_name_or_by_shape():
    counts, level = np.arange(SIZE) * 120.0, noise()[0]
    series = {
        "declared": (counts // 2400 * 120 % 900, True),
        "reset_total": (counts % 12_000, True),
        "untyped_pgfault": (counts, True),
        "declared_gauge_total": (counts, False),
        "connections_count": (level, False),
        "misnamed_total": (level, False),
        "leak_bytes": (counts, False),
    }
    values, counters = map(np.array, zip(*series.values(), strict=True))
    types = {"declared": "counter", "declared_gauge_total": "gauge"}
    found = plottable([{"__name__": name} for name in series], values, TIMES, types)
    np.testing.assert_array_equal(found.values[~counters], values[~counters])
    assert 0 <= np.nanmin(found.values[counters]) <= np.nanmax(found.values[counters]) == 2


def test_a_counter_that_appears_was_zero_unless_its_whole_pod_is_new():
    labels = [{"__name__": "r_total", "pod": pod, "code": code} for pod, code in ("a2", "a5", "b2")]
    born = np.where(np.arange(SIZE) < ONSET, np.nan, 60 * (np.arange(SIZE) - ONSET + 1))
    found = plottable(labels, np.array([60.0 * np.arange(SIZE), born, born]), TIMES, {})
    np.testing.assert_array_equal(found.values[:, [100, -1]], [[1, 1], [0, 1], [np.nan, 1]])


def test_a_file_with_calls_a_symptom_and_a_label(run, tmp_path):
    factors = {"web": 8, "db": 5, "batch": 30, "idle": 1}
    columns = {
        f'slow_seconds{{app="{app}",zone="z"}}': noise()[0] * shift(by) / 1e3 for app, by in factors.items()
    }
    (calls := tmp_path / "calls.csv").write_text("server,client\ndb,web\n")
    flags = ["--input", write_csv(tmp_path / "in.csv", columns), "--at", AT]
    assert run(*flags)[1]["suspects"][0] == {"__name__": "slow_seconds", "app": "batch", "zone": "z"}
    assert run(*flags, "--by", "zone")[1]["suspects"] == [{"zone": "z"}]
    text, found = run(*flags, "--calls", calls, "--by", "app", "--symptom", 'slow_seconds{app="web"}')
    assert found["suspects"][0] == {"app": "db"}
    assert found["onset"] == found["details"][0]["clues"][0]["onset"] == TIMES[ONSET]
    assert "1. db: slow_seconds is up 5" in text
    assert "and web depends on it" in text
    assert " ms -> " in text
    assert not found["notes"]
    calls.write_text("client,server\nwww,database\n")
    assert "such as database, so depth played no part" in run(*flags, "--calls", calls)[0]
    assert run(*flags, "--step", "2m")[1]["details"][0]["clues"] != run(*flags)[1]["details"][0]["clues"]
    assert "Nothing changed around" in run(*flags[:-1], TIMES[200])[0]


def test_new_pods_are_compared_with_those_that_they_replaced(run, tmp_path):
    old, new = noise(2) * [shift(np.nan), 3 * shift(np.nan, 0, ONSET)]
    columns = {'latency{pod="cart-7d9f8-x2k4p"}': old, 'latency{pod="cart-5b6c7-q9z8w"}': new}
    _, found = run("--input", write_csv(tmp_path / "in.csv", columns), "--at", AT)
    assert (found["onset"], found["suspects"]) == (
        TIMES[ONSET],
        [{"__name__": "latency", "workload": "cart"}],
    )


def test_plain_headings_are_suspects_and_local_dates_are_read(run, tmp_path):
    rows = [f"01/02/2026 {n // 60}:{n % 60:02};{9 if n > 50 else 1},250;5" for n in range(60)]
    (path := tmp_path / "in.csv").write_text("\n".join(["time;Orders;Other", *rows]))
    text, found = run(
        "--input", path, "--date-order", "dmy", "--decimal", "comma", "--timezone", "Asia/Tokyo"
    )
    assert found["suspects"] == [{"__name__": "Orders"}]
    assert "from about 2026-01-31 15:51:00 UTC" in text
    assert "1.25 -> 9.25" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--at", END + 9000], "there are no points around"),
        (["--at", TIMES[5]], "too late to tell what was normal"),
        (["--at", "noon"], "write it like 2026-03-01T14:00:00Z"),
        (["--step", "10s"], "--step is no shorter than the time between points"),
        (["--by", "pod"], "the labels to pass to --by are: job"),
        (["--symptom", "load"], "fits 2 series"),
        (["--symptom", "lode"], 'is none of the series; they look like load{job="a"}'),
        (["--calls", "in.csv"], "must name the columns client and server"),
        (["--calls", "absent.csv"], "cannot read it"),
        (["--json", "in.csv"], "would overwrite"),
        (["--match", "up"], "--match cannot be used with --input"),
        (["--max-series", 5], "--max-series needs --match"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "in.csv", {f'load{{job="{job}"}}': noise()[0] for job in "ab"})
    result = CliRunner().invoke(
        main, ["explain", "--input", "in.csv", *map(str, flags)], catch_exceptions=False
    )
    assert result.exit_code
    assert message in result.output


def seed_cascade(server, name):
    """db's requests take four times as long, and web's, which calls it, eight times. Returns a selector."""
    rng, series = np.random.default_rng(1), []
    for job, factor in {"web": 8, "db": 4, "idle": 1}.items():
        count = rng.poisson(6000, SIZE)
        mean = 0.02 * shift(factor) * rng.lognormal(0, 0.03, SIZE)
        series += [(f"{name}_seconds_count", job, {}, count), (f"{name}_seconds_sum", job, {}, count * mean)]
        for bound in ("0.01", "0.03", "0.1", "0.3", "1", "+Inf"):
            series += [
                (f"{name}_seconds_bucket", job, {"le": bound}, count * -np.expm1(-float(bound) / mean))
            ]
    series += [(f"{name}_calls_total", "", {"client": "web", "server": "db"}, np.full(SIZE, 60))]
    labels = [
        {"__name__": metric, "run": name} | ({"job": job} if job else more) | more
        for metric, job, more, _ in series
    ]
    server.seed(labels, TIMES, [np.cumsum(each[-1]) for each in series])
    return f'{{run="{name}"}}'


def test_a_selector_with_counters_and_histograms(backend, unique, run):
    flags = ["--url", backend.url, "--at", AT, "--match"]
    _, found = run(*flags, selector := seed_cascade(backend, unique))
    assert [each["name"] for each in found["details"]] == ["web", "db"]
    assert abs(found["onset"] - TIMES[ONSET]) <= 60
    clues = {each["labels"].get("quantile"): each for each in found["details"][1]["clues"]}
    assert {each["unit"] for each in clues.values()} == {"seconds"}
    assert (clues[None]["expected"], clues[None]["value"]) == pytest.approx((0.02, 0.08), rel=0.1)
    assert clues["0.95"]["value"] == pytest.approx(0.26, rel=0.1)
    assert len(run(*flags, f"{unique}_seconds_bucket")[1]["suspects"]) == 2
    assert "Nothing changed" in run(*flags, f"{unique}_seconds_count")[0]
    assert "matches over 10 series" in run(*flags, selector, "--max-series", 10, status=1)[0]
    assert "no series matches" in run(*flags, f"{unique}_typo", status=1)[0]
    assert "not a selector" in run(*flags, f"rate({selector}[5m])", status=1)[0]


def test_credentials_are_taken_as_in_a_backtest(secured_prometheus, unique, run, tmp_path):
    flags = ["--url", secured_prometheus.url, "--at", AT, "--match", seed_cascade(secured_prometheus, unique)]
    (access := tmp_path / "http.yaml").write_text(yaml.safe_dump(secured_prometheus.access))
    assert run(*flags, "--http-config", access)[1]["suspects"][0]["job"] == "web"


def test_the_watches_of_a_config_without_loading_any_model(prometheus, unique, tmp_path):
    seed_cascade(prometheus, unique)
    rates = {part: f"rate({unique}_seconds_{part}[2m])" for part in ("sum", "count")}
    watches = [
        {"name": "latency", "query": "{sum} / {count}".format(**rates)},
        {"name": "both", "queries": rates},
        {"name": "empty", "query": f"{unique}_typo"},
        {"name": "broken", "query": f'label_replace({rates["sum"]}, "job", "", "job", ".*")'},
    ]
    config = write_config(tmp_path / "c.yaml", {"prometheus": {"url": prometheus.url}, "watches": watches})
    result = oddmeter(
        *("explain", "--config", config, "--at", AT, "--symptom", 'latency{job="web"}'),
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert "1. web: latency is up 8" in result.stdout
    assert '{feature="sum", job="db"' in result.stdout
    assert "broken could not be read" in result.stdout
    assert "empty has no series" in result.stdout
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert imported & {"numpy", "torch", "numba"} == {"numpy"}


def test_a_configs_topology_puts_the_server_first_also_for_a_selector(prometheus, unique, run, tmp_path):
    selector = seed_cascade(prometheus, unique)
    config = {
        "prometheus": {"url": prometheus.url},
        "topology": {"query": f"rate({unique}_calls_total[5m])"},
        "watches": [{"name": "busy", "query": f"rate({unique}_seconds_sum[2m])"}],
    }
    flags = ["--at", AT, "--config", write_config(path := tmp_path / "c.yaml", config)]
    assert run(*flags)[1]["suspects"][0] == {"watch": "busy", "job": "db", "run": unique}
    assert run(*flags, "--match", selector)[1]["details"][0]["name"] == "db"
    write_config(path, config | {"topology": config["topology"] | {"client": "typo"}})
    assert "The topology could not be read" in run(*flags)[0]
    assert "--at is in the future" in run(*flags, "--at", END + 7200, status=1)[0]


def test_the_types_of_scraped_metrics_are_read(prometheus, start_prometheus):
    server = start_prometheus(config=scraping(prometheus.address))
    server.until(lambda: server.query("go_goroutines"))
    with closing(Client(build(Prometheus, url=server.url))) as client:
        types = client.metric_types()
    assert (types["go_goroutines"], types["go_gc_duration_seconds"]) == ("gauge", "summary")
