"""Print the accuracy tables in Markdown: for the rows named, or for all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product

import click
from joblib import Parallel, delayed

from benchmarks.accuracy import ablations, lasting, left_out, ours
from benchmarks.accuracy.corpus import CREDIT, MINUTELY, SETS, SHARED
from benchmarks.accuracy.methods import METHODS, Figures

ROWS = [*METHODS, "lasting", "situations", "ablations", "left-out", "sharing"]
SHARING = ("series", "cluster", "watch")


def _page_f1(figures: Figures) -> str:
    best = "" if figures.best_page_f1 is None else f" ({figures.best_page_f1:.3f})"
    return f"{figures.page_f1:.3f}{best}"


def _blame(figures: Figures) -> str:
    right, caught = figures.blame or (0, 0)
    return f"{right / caught:.0%} of {caught}" if caught else ""


MEASURES: dict[str, Callable[[Figures], str]] = {
    "page_f1 (in brackets, a peer's at the threshold that the labels favour)": _page_f1,
    "False pages + missed incidents (a peer's at that threshold)": lambda figures: "{} + {}".format(
        *figures.wrong_pages
    ),
    "page_f1 of joined sets, if a page in a plain shift is not false": lambda figures: (
        f"{figures.beside_shifts:.3f}" if figures.beside_shifts else ""
    ),
    "paper_f1": lambda figures: f"{figures.paper_f1:.3f}",
    "Incidents caught whose top feature at the first alarm is among those blamed": _blame,
}


@click.command(help=__doc__)
@click.option("--row", "rows", multiple=True, default=ROWS, type=click.Choice(ROWS), help="Repeatable.")
@click.option("--set", "sets", multiple=True, default=SETS, type=click.Choice(SETS), help="Repeatable.")
@click.option(
    "--seeds", default=5, show_default=True, help="Of the situations; lasting faults take at most 3."
)
@click.option("--jobs", default=-1, help="Processes to use; one for each core by default.")
def main(rows: tuple[str, ...], sets: tuple[str, ...], seeds: int, jobs: int) -> None:
    if not SHARED.is_dir():
        raise click.ClickException(
            f"needs the labelled data in {SHARED}, which is not part of the repository"
        )
    with Parallel(jobs) as parallel:
        for table in _methods(parallel, [row for row in METHODS if row in rows], sets):
            click.echo(table)
        if "lasting" in rows:
            click.echo(_lasting(parallel, [name for name in MINUTELY if name in sets], min(seeds, 3)))
        if "situations" in rows:
            click.echo(_situations(parallel, range(1, seeds + 1)))
        if "ablations" in rows:
            lines = parallel(delayed(ablations.row)(title) for title in ablations.WITHOUT)
            click.echo(_table("The core without each mechanism", ablations.HEADER, lines))
        if "left-out" in rows:
            click.echo(
                _table("Margins chosen with one source left out", left_out.HEADER, left_out.rows(parallel))
            )
        if "sharing" in rows:
            click.echo(_sharing(parallel))
    click.echo(CREDIT)


def _methods(parallel: Parallel, rows: Sequence[str], sets: Sequence[str]) -> Iterator[str]:
    pairs = [(row, name) for row in rows for name in sets if name in METHODS[row].sets]
    results = dict(
        zip(pairs, parallel(delayed(METHODS[row].measure)(name) for row, name in pairs), strict=True)
    )
    for title, spell in MEASURES.items():
        cells = {pair: spell(figures) for pair, figures in results.items()}
        lines = [[METHODS[row].title, *(cells.get((row, name), "") for name in sets)] for row in rows]
        if filled := [line for line in lines if any(line[1:])]:
            yield _table(title, ["Method", *sets], filled)


def _lasting(parallel: Parallel, sets: Sequence[str], seeds: int) -> str:
    runs = list(product(lasting.METHODS, sets, range(1, seeds + 1)))
    results = parallel(delayed(lasting.METHODS[method])(name, seed) for method, name, seed in runs)
    lines = (
        [method, name, str(seed), str(result.faults), f"{result.held:.3f}", f"{result.false_pages:.2f}"]
        for (method, name, seed), result in zip(runs, results, strict=True)
    )
    return _table("Lasting faults", ["Method", "Set", "Seed", "Faults", "Held", "False pages a week"], lines)


def _situations(parallel: Parallel, seeds: range) -> str:
    results = parallel(delayed(ours.situations)(seed) for seed in seeds)
    lines = (
        [str(seed), f"{cases - len(wrong)} of {cases}", ", ".join(wrong)]
        for seed, (cases, wrong) in zip(seeds, results, strict=True)
    )
    return _table("Made-up situations", ["Seed", "Right", "Wrong"], lines)


def _sharing(parallel: Parallel) -> str:
    results = parallel(delayed(ours.sharing)(how) for how in SHARING)
    unshared = results[0][0]
    lines = (
        [f"`{how}`", f"{seconds:.1f}", f"{unshared / seconds:.0f}x", f"{page_f1:.3f}"]
        for how, (seconds, page_f1) in zip(SHARING, results, strict=True)
    )
    return _table(
        "Donut's sharing on wsd (one fit)", ["Sharing", "Training, CPU-s", "Speed-up", "page_f1"], lines
    )


def _table(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = (header, ["---"] * len(header), *lines)
    return f"## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    main()
