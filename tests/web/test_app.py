"""The app in a real browser, as a report of made-up scores."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from oddmeter.backtest.report import BacktestRecord
from oddmeter.cli import main
from oddmeter.incidents.records import Change
from oddmeter.quantities import format_quantity
from oddmeter.web.offline import write_report
from oddmeter.web.packing import pack
from oddmeter.web.shapes import Feature, Points
from tests.backtest.making import DAY, QUICK, STEP, backtest, traffic, write_csv
from tests.incidents.making import START, Fleet
from tests.support.browser import browser_page, flaws, plotted, settled, visit
from tests.web.making import result_of

WEEK = 7 * 1440
CLOCKS_GO_FORWARD = START + 6 * 86400 + 7 * 3600  # in New York
LONG = "a-very-long-name-of-a-deployment-" * 4
SCRIPTS = ["支付", "مدفوعات", "می\u200cگویم", "<b>bold</b>"]


@pytest.fixture(scope="module")
def record():
    latency = Fleet("latency", ["web", "cart", "db"], WEEK, "x_seconds", timezone="America/New_York")
    latency.fault(2, 8000, 40, 3).fault(1, 8003, 40, 2).fault(0, 8006, 40, 1.6).fault(0, 1000, 30, 0.5)
    pods = [{"job": "batch", "pod": pod} for pod in (LONG + "1", LONG + "2", *SCRIPTS)]
    memory = Fleet("memory", pods, WEEK, "x_bytes").fault(0, 3000, 8, 4)
    memory.values += np.random.default_rng(0).normal(0, 2, memory.values.shape)
    deploy = Change("deploy", {"job": "db"}, START + 60 * 7998)
    return BacktestRecord(
        result_of(latency, memory, calls=[("web", "cart"), ("cart", "db")], changes=[deploy])
    )


@pytest.fixture(scope="module")
def report(record, tmp_path_factory):
    path = tmp_path_factory.mktemp("app") / "report.html"
    with path.open("wb") as file:
        write_report(record, file)
    return path.as_uri()


@pytest.fixture(scope="module")
def page():
    with browser_page(offline=True, timezone_id="Asia/Tokyo") as page:
        yield page


def series(record, report, text):
    return f"{report}#/series/{record.search(text, 1).series[0].id}"


def test_an_incident_has_its_suspects_its_deploy_and_its_series_in_order_of_onset(page, report):
    assert visit(page, report).inner_text(".suspects li a") == "db"
    assert page.locator(".panel .series").all_inner_texts() == [
        f"latency job={job}" for job in ("db", "cart", "web")
    ]
    assert page.locator(".onset small").all_inner_texts() == ["+3m", "+6m"]
    assert page.inner_text(".flag") == "deploy of db 08:18"
    assert len(plotted(page, 2)["anomalous"]) == 40
    assert page.locator(".ranking li").count() == int(page.inner_text("h1").split()[0]) == 3


def test_zooming_shows_the_true_points_and_the_address_keeps_it(page, record, report):
    def spike():
        return [(time - START) // 60 for time, value in plotted(page)["value"].items() if value > 200]

    visit(page, series(record, report, LONG + "1"))
    assert set() < set(spike()) < set(range(3000, 3008))
    box = page.locator(".overlay").bounding_box()
    page.mouse.move(box["x"] + 0.28 * box["width"], box["y"] + 150)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.32 * box["width"], box["y"] + 150, steps=2)
    page.mouse.up()
    page.reload()
    assert set(np.diff(list(plotted(settled(page))["value"]))) == {60}
    assert spike() == list(range(3000, 3008))


def test_a_range_without_points_says_so(page, record, report):
    visit(page, f"{series(record, report, 'cart')}?from={START - 7200}&to={START - 3600}")
    assert page.inner_text(".message") == "No points in this range."


def test_time_runs_evenly_through_a_clock_change(page, record, report):
    zoom = f"?from={CLOCKS_GO_FORWARD - 3000}&to={CLOCKS_GO_FORWARD + 3000}"
    ticks = visit(page, series(record, report, "cart") + zoom).locator(".times span").all_inner_texts()
    assert ticks[ticks.index("01:50") + 1] == "03:00"
    assert "01:10 GMT-5 to Sun 8 Mar 03:50 GMT-4" in page.inner_text(".plots .aside")
    assert set(np.diff(list(plotted(page)["value"]))) == {60}


@pytest.mark.parametrize(
    "text", ["", "CART", "batch 2", '{job="db", watch="latency"}', 'job="d"', "watch=mem 支"]
)
def test_a_file_is_searched_as_the_exporter_is(page, record, report, text):
    visit(page, f"{report}#/series?q=nothing").fill("#search", text)
    page.wait_for_url(lambda url: "nothing" not in url)
    links = settled(page).locator("a.series").evaluate_all("all => all.map(each => each.dataset.key)")
    assert links == [row.id for row in record.search(text, 50).series]
    assert bool(links) == (text != 'job="d"')


def test_labels_show_whole_and_as_they_are(page, report):
    visit(page, f"{report}#/series?q=batch")
    assert set(page.locator("td .pair > bdi").all_inner_texts()) == {LONG + "1", LONG + "2", *SCRIPTS}
    assert page.inner_text(".shared") == "All have job=batch"
    assert visit(page, f"{report}#/incidents").inner_text(".which").endswith(f"pod={LONG}1")


def test_it_works_by_keyboard(page, report):
    visit(page, f"{report}#/tuning?watch=latency").focus("[name=direction]:checked")
    page.keyboard.press("ArrowRight")
    assert settled(page).inner_text(".verdict h2") == "About 2 pagesin place of 3"
    assert "direction: up" in page.inner_text("#yaml")
    assert page.input_value(":focus") == "up"
    page.focus(".lost a")
    page.keyboard.press("Enter")
    settled(page).focus("[role=slider]")
    for _ in range(15):
        page.keyboard.press("ArrowRight")
    assert "value 50 s" in page.get_attribute("[role=slider]", "aria-valuetext")


@pytest.fixture(scope="module")
def backtested(tmp_path_factory):
    directory, values = tmp_path_factory.mktemp("tuned"), traffic(6, days=9)
    faults = [(12, 2.0), (12, 0.4), (3, 1.9), (1, 1.7), (12, 1.5), (12, 0.79)]  # steps, and the factor
    for row, (length, factor) in enumerate(faults):
        values[row, 4 * DAY + 230 * row :][:length] *= factor
    data = write_csv(directory / "in.csv", {f'x{{job="j{at}"}}': row for at, row in enumerate(values)})
    flags = ["--history", "3d", "--retrain", "1w", "--sensitivity", "0.4"]
    backtest("--input", data, *QUICK, *flags, "--report", directory / "out.html")
    return directory


@pytest.mark.parametrize(
    "chosen", ["wait=0s", "wait=20m&direction=up", "floor=25%25", "sensitivity=0.2", "pages_per_week=1"]
)
def test_the_yaml_that_tuning_gives_pages_what_it_said(page, backtested, chosen):
    visit(page, f"{(backtested / 'out.html').as_uri()}#/tuning?{chosen}")
    said = page.locator(":is(.kept, .gained, .new) .what").all_text_contents()
    assert page.inner_text(".verdict h2") == f"About {len(said)} pagesin place of 5"
    config, result = backtested / "tuned.yml", backtested / "tuned.json"
    config.write_text(page.inner_text("#yaml"))
    backtest("--input", backtested / "in.csv", "--config", config, "--json", result)
    sent = [each["summary"] for each in json.loads(result.read_text())["pages"]]
    assert sorted(each.split(" is ")[0] for each in sent) == sorted(each.split(" is ")[0] for each in said)


def test_numbers_are_written_as_a_page_writes_them(page, report):
    cases = [
        (33.9e9, "bytes", None),
        (0.24, "seconds", None),
        (0.999988, "ratio", None),
        (0, "seconds", None),
    ]
    cases += [
        (1e6 + 3, "bytes/s", 1e6),
        (-1234.6, "", None),
        (5400, "seconds", None),
        (0.25, "cores", 0.2501),
    ]
    script = """async cases => {
        const { quantity } = await import("oddmeter/numbers.js");
        return cases.map(each => quantity(...each));
    }"""
    written = visit(page, f"{report}#/series").evaluate(script, [list(case) for case in cases])
    assert written[:3] == ["33.9 GB", "240 ms", "99.9988%"]
    assert written == [format_quantity(*case) for case in cases]


@pytest.mark.parametrize(
    ("level", "noise", "spike"), [(0.99999, 1e-6, 0.5), (1e12, 1e3, 0), (3, 0, 4), (1e-6, 1e-7, 1e6)]
)
def test_packed_points_are_true_to_well_within_their_noise(page, report, level, noise, spike):
    values = np.random.default_rng(0).normal(level, noise, 50)
    values[[10, 20]] = np.nan, spike
    packed = pack(Points(0, 60, [Feature("", "", *[values] * 4)], np.r_[1.001, 0.999, np.zeros(48)]))
    script = "async bytes => (await import('oddmeter/unpack.js')).unpack(Uint8Array.from(bytes).buffer)"
    read = visit(page, f"{report}#/series").evaluate(script, list(packed))
    assert np.array(read["features"][0]["value"], float) == pytest.approx(values, 1e-14, noise / 10, True)
    assert [score > 1 for score in read["score"][:2]] == [True, False]


def test_a_report_carries_the_licence_of_its_plots(page, report):
    comments = "() => [...document.head.childNodes].map(each => each.data).join()"
    text = visit(page, f"{report}#/series").evaluate(comments)
    assert re.search(r"Copyright \(c\) \d+, Leon Sorokin.*Permission is hereby granted", text, re.DOTALL)


def test_a_wrong_address_says_so(page, report):
    assert "no incidents/gone%" in visit(page, f"{report}#/incidents/gone%").inner_text("main")
    page.click("main a")
    assert settled(page).inner_text("h1") == "3 pages a week"


def test_long_labels_fit_a_phone_in_the_dark(page, record, report):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    assert not flaws(visit(page, series(record, report, LONG + "1")))


def test_explain_writes_the_same_app(page, tmp_path, monkeypatch):
    monkeypatch.setattr("oddmeter.explain.explanation.MOST_STEADY", 2)
    values = traffic(4)
    values[1, 4 * DAY :] *= 3
    data = write_csv(
        tmp_path / "in.csv", {f'x_bytes{{job="{job}"}}': row for job, row in zip("abcd", values, strict=True)}
    )
    flags = ["--input", data, "--at", START + (4 * DAY + 2) * STEP, "--report", tmp_path / "out.html"]
    assert "Report: file://" in CliRunner().invoke(main, ["explain", *map(str, flags)]).output
    assert visit(page, (tmp_path / "out.html").as_uri()).inner_text("h1") == "The likeliest cause is b"
    assert page.locator("#views a").all_inner_texts() == ["Incidents", "Series"]
    assert min(plotted(page)["anomalous"]) == START + 4 * DAY * STEP
    page.click("#views [href='#/series']")
    assert "holds the 2 closest calls, and leaves out 1" in settled(page).inner_text(".notes")
    page.locator("a.series").last.click()
    assert max(plotted(settled(page))["value"].values()) < 130
    assert "No episodes" in page.inner_text("main")
