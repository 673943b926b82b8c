"""Print a Markdown table for each section named, or for all but `wide`, `rocka`, `files` and `unique`."""

import time
import traceback
from collections.abc import Callable, Iterable
from functools import partial

import click

from benchmarks.speed import backtest, donut, gaussian, publishing, reading, rocka, rrcf, web
from benchmarks.speed.measure import Row, table
from benchmarks.speed.service import fleets, shards

SECTIONS: dict[str, Callable[[], Iterable[Row]]] = {
    "reading": reading.rows,
    "publishing": publishing.rows,
    "donut": donut.rows,
    "gaussian": gaussian.rows,
    "wide": gaussian.wide,
    "rocka": rocka.rows,
    "rrcf": rrcf.rows,
    "backtest": backtest.rows,
    "files": backtest.files,
    "web": web.rows,
}
SCALABLE: dict[str, Callable[[float], Iterable[Row]]] = {
    "large": fleets.large,
    "many": fleets.many,
    "huge": fleets.huge,
    "shards": shards.rows,
    "unique": shards.by_unique_label,
}
EXTRA = ("wide", "rocka", "files", "unique")  # they would take the command past 20 minutes


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*SECTIONS, *SCALABLE]))
@click.option("--scale", default=1.0, help=f"Multiplies the series and watches of {', '.join(SCALABLE)}.")
def main(names: tuple[str, ...], scale: float) -> None:
    sections = SECTIONS | {name: partial(rows, scale) for name, rows in SCALABLE.items()}
    failed = []
    for name in names or [each for each in sections if each not in EXTRA]:
        click.echo(f"## {name}\n")
        began = time.monotonic()
        try:
            for line in table(sections[name]()):
                click.echo(line)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        click.echo(f"\nThis section took {time.monotonic() - began:.0f} s.\n")
    if failed:
        raise click.ClickException(f"these sections failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
