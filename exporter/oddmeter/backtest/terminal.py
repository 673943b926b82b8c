"""A backtest in the terminal: a progress bar on stderr, then a summary on stdout."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from oddmeter.backtest import summary
from oddmeter.backtest.dataset import Progress
from oddmeter.backtest.result import Result
from oddmeter.wording import local_time, rough_duration

PAGES_SHOWN = 20
READING = 0.25  # of a watch's share of the bar


@contextmanager
def progress_bar(watches: int) -> Iterator[list[Progress]]:
    """One bar, which each watch moves on by its own share."""
    console = Console(stderr=True)
    columns = [
        bars.TextColumn("{task.description:8}"),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    ]
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, done = bar.add_task("Reading", total=watches), [0.0] * watches

        def update(watch: int, work: str, share: float) -> None:
            done[watch] = READING * share if work == "Reading" else READING + (1 - READING) * share
            bar.update(task, description=work, completed=sum(done))

        yield [partial(update, watch) for watch in range(watches)]


def print_summary(result: Result, report: Path | None) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.soft_wrap, source = not console.is_terminal, summary.source(result)
    console.print(Text.assemble((summary.headline(result), "bold"), f" from {source}" * bool(source)))
    console.print(
        "\n".join(filter(None, [summary.basis(result), summary.accuracy(result), summary.bar(result)]))
    )
    if result.notifications:
        console.print("", _pages(result), soft_wrap=False)
    if notes := summary.notes(result):
        console.print("\n" + "\n".join(notes), style="yellow")
    if report:
        console.print(f"\nReport: {report.absolute().as_uri()}", soft_wrap=True)


def _pages(result: Result) -> Table:
    zone, pages = result.watches[0].timezone, result.notifications
    table = Table(
        Column(f"Paged ({zone})", no_wrap=True),
        Column("For", no_wrap=True),
        Column("What", overflow="fold"),
        box=None,
        pad_edge=False,
        caption=f"The last {PAGES_SHOWN}; --json has all {len(pages):,}." * (len(pages) > PAGES_SHOWN),
        caption_justify="left",
    )
    for page in pages[-PAGES_SHOWN:]:
        length = rough_duration(page.resolved - page.time) if page.resolved else "open"
        table.add_row(local_time(page.time, zone), length, page.notice.summary)
    return table
