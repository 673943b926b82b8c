"""`oddmeter backtest`."""

import atexit
import gc
import os
import signal
from pathlib import Path
from typing import Any

import click

from oddmeter.cli.options import check_combination

FILE = click.Path(dir_okay=False, path_type=Path)

# A flag that would have no effect is refused, lest the user believe that it had one.
NEEDS = {"watch": "config", "date_order": "input", "decimal": "input", "http_config": "query"}
EXCLUDES = {"input": ("url", "query", "duration", "end", "sample"), "config": ("query",)}


def _writable(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    """Checked at once, since it is written only after minutes of work."""
    if path and not os.access(path if path.exists() else path.parent, os.W_OK):
        raise click.BadParameter(f"cannot write {path}; check its directory", context)
    return path


@click.command(
    epilog="\b\nExamples:\n"
    "  oddmeter backtest --url http://prometheus:9090 --query 'node_load1' --report out.html\n"
    "  oddmeter backtest --config oddmeter.yaml --duration 14d --json pages.json\n"
    "  oddmeter backtest --input in.csv --history 12d --scores out.csv"
)
@click.option("--url", help="A Prometheus to read from. Nothing is written to it.")
@click.option("--query", help="The PromQL query to score.")
@click.option(
    "--http-config", type=FILE, help="YAML with the keys of `prometheus`: credentials, TLS, headers."
)
@click.option("--config", type=FILE, help="Take the watches, and the server, from this config.")
@click.option("--watch", metavar="NAME", help="Just this watch of the config.")
@click.option("--input", type=FILE, help="Take the series from a CSV file or a saved query_range reply.")
@click.option("--report", type=FILE, callback=_writable, help="Write a report, as one HTML file.")
@click.option("--json", type=FILE, callback=_writable, help="Write every page, as JSON.")
@click.option("--scores", type=FILE, callback=_writable, help="Write every score, as CSV.")
@click.option(
    "--pages-per-week",
    type=click.FloatRange(0),
    metavar="N",
    help="Sets the paging threshold.  [default: 20]",
)
@click.option("--history", metavar="DURATION", help="How much to learn from.  [default: 14d]")
@click.option("--duration", metavar="DURATION", help="How much to score after that.  [default: 7d]")
@click.option("--end", metavar="TIME", help="When to stop, as 2026-03-01T14:00:00Z.  [default: now]")
@click.option(
    "--sample",
    type=click.IntRange(1),
    metavar="N",
    help="The most series to read of each watch.  [default: all, or 200 of a --query]",
)
@click.option("--incidents", type=FILE, help="YAML with `incidents`, as in a watch.")
@click.option(
    "--detector",
    "detectors",
    metavar="NAME",
    multiple=True,
    help="seasonal, donut, gaussian or rrcf. Repeatable.",
)
@click.option("--join-on", metavar="LABEL", multiple=True, help="Join metrics on this label. Repeatable.")
@click.option("--step", metavar="DURATION", help="The time between points.  [default: 1m, or the file's]")
@click.option("--retrain", metavar="DURATION", help="How often to learn again.  [default: 1d]")
@click.option("--direction", type=click.Choice(["up", "down", "both"]), help="Which deviations count.")
@click.option("--sensitivity", metavar="NUMBER", help="Multiplies every score.  [default: 1]")
@click.option("--min-deviation", metavar="AMOUNT", help="Ignore smaller deviations: 0.05, or 10%.")
@click.option("--missing", type=click.Choice(["gap", "zero"]), help="What a missing point means.")
@click.option("--timezone", metavar="ZONE", help="Of the seasons, and of a file's times.  [default: UTC]")
@click.option("--for", "wait", metavar="DURATION", help="How long a series is anomalous before it pages.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How the file means 01/02/2026.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The file's decimal mark.")
def backtest(report: Path | None, scores: Path | None, json: Path | None, **flags: Any) -> None:
    """Replay history, and tell how often it would have paged.

    The series come from --url and --query, from --config or from --input. They pass through the code that
    runs live, with the same retraining and the same incidents. Flags override the keys of a watch.
    """
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    check_combination(given, "query", NEEDS, EXCLUDES)
    _check_overwriting([path for path in (*given.values(), report, scores, json) if isinstance(path, Path)])
    from oddmeter.backtest.request import Request
    from oddmeter.config.load import build

    settings = {name: given.pop(name) for name in given.keys() - Request.model_fields.keys()}
    request = build(Request, settings=settings, **given)
    watches = request.watches()
    if len(watches) > 1 and (scores or request.input):
        names = ", ".join(keys["name"] for keys in watches)
        raise click.UsageError(f"--input and --scores are for one watch; pass --watch with one of {names}")
    from oddmeter.backtest.run import Outputs, run_backtest
    from oddmeter.service.resources import keep_freed_memory

    keep_freed_memory()
    atexit.register(gc.freeze)  # collecting the libraries' objects at exit is a seventh of a small backtest
    try:
        run_backtest(request, watches, Outputs(scores, report, json))
    except KeyboardInterrupt:
        # Python would wait for the threads, one of which may be waiting for a server that hangs.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


def _check_overwriting(paths: list[Path]) -> None:
    files = [path.resolve() for path in paths]
    if twice := [file for file in files if files.count(file) > 1]:
        raise click.UsageError(f"{twice[0]} is named twice; give each output a file of its own")
