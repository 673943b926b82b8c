"""Print a Markdown table for each section named, or for all."""

from collections.abc import Callable, Iterable

import click

from benchmarks.speed import backtest, donut, gaussian, publishing, reading, rocka, rrcf, web
from benchmarks.speed.measure import Row, table
from benchmarks.speed.service import fleets, shapes

SECTIONS: dict[str, Callable[[], Iterable[Row]]] = {
    "reading": reading.rows,
    "publishing": publishing.rows,
    "donut": donut.rows,
    "gaussian": gaussian.rows,
    "wide": gaussian.wide,
    "rocka": rocka.rows,
    "rrcf": rrcf.rows,
    "backtest": backtest.rows,
    "web": web.rows,
    "large": fleets.large,
    "huge": fleets.huge,
    "shapes": shapes.rows,
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(names: tuple[str, ...]) -> None:
    for name in names or SECTIONS:
        click.echo(f"## {name}\n\n{table(SECTIONS[name]())}\n")


if __name__ == "__main__":
    main()
