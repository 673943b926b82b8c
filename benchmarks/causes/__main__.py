"""Print, in Markdown, how often each method ranks the cause first / within three."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from unittest.mock import patch

import click

from benchmarks.accuracy.corpus import SHARED
from benchmarks.causes.methods import INSTALL_PEERS, PEERS, SETS, Method, figures, noticed_late, ours, peer
from oddmeter.causes import ranking
from oddmeter.explain import changes

CREDIT = "Data and labels: sockshop, RCD; petshop, Amazon's PetShop; nezha, Nezha."
# The constants to which the figures are most sensitive, and the values that are tried for each.
CHOICES = {
    "FALL": (0.25, 0.5, 1.0),
    "FURTHER": (0.3, 0.5, 0.7),
    "OTHER_KIND": (0.5, 0.7, 1.0),
    "WAITING": (0.0, 0.3, 0.5),
    "GRAVE": (1.5, 2.0, 3.0),
    "FROM_ZERO": (1.5, 2.0, 5.0),
    "MARGIN": (1.5, 2.0, 3.0),
    "TAIL": (0.003, 0.01, 0.03),
}
WITHOUT = {
    "breadth": {"FURTHER": 0},
    "onset order": {"HALVING_DELAY": 1e9},
    "the lower weight for drops": {"FALL": 1},
    "outgoing calls": {"WAITING": 0},
    "correlation with the symptom": {"LEAST_LIKENESS": 1},
}


@click.command(help=__doc__)
@click.option("--peers/--no-peers", default=True, help="Also run BARO and N-sigma.")
def main(peers: bool) -> None:
    if not SHARED.is_dir():
        raise click.ClickException(
            f"needs the labelled data in {SHARED}, which is not part of the repository"
        )
    if peers and not PEERS.is_dir():
        raise click.ClickException(f"pass --no-peers, or install them with: {INSTALL_PEERS}")
    for row in (["Method", *SETS], ["---"] * (len(SETS) + 1)):
        click.echo(f"| {' | '.join(row)} |")
    for title, cells in _rows(peers):
        click.echo(f"| {title} | {' | '.join(f'{first:.2f} / {three:.2f}' for first, three in cells)} |")
    click.echo(f"\n{CREDIT}")


def _rows(peers: bool) -> Iterator[tuple[str, list[tuple[float, float]]]]:
    yield "oddmeter", _on_all(ours)
    yield "oddmeter, constants chosen on the other two sets", list(map(_left_out, SETS))
    for share, title in ((0.5, "halfway through"), (1, "at the last point")):
        yield f"oddmeter, noticed {title}", _on_all(partial(noticed_late, share))
    for title, function in {"BARO": "robust_scorer", "N-sigma": "nsigma"}.items() if peers else ():
        yield title, _on_all(peer(function, "noticed"))
        yield f"{title}, told the true onset", _on_all(peer(function, "onset"))
    for fact, title in (("calls", "the call graph"), ("symptom", "the symptom")):
        yield f"oddmeter without {title}", _on_all(partial(_not_told, fact))
    for title, constants in WITHOUT.items():
        yield f"oddmeter without {title}", [_with(name, **constants) for name in SETS]


def _on_all(method: Method) -> list[tuple[float, float]]:
    return [figures(method, name) for name in SETS]


def _not_told(fact: str, case: dict) -> list[str]:
    return ours(case | {fact: []})


@cache
def _with(name: str, **constants: float) -> tuple[float, float]:
    with ExitStack() as stack:
        for constant, value in constants.items():
            stack.enter_context(
                patch.object(ranking if hasattr(ranking, constant) else changes, constant, value)
            )
        return figures(ours, name)


def _left_out(name: str) -> tuple[float, float]:
    """Each constant takes the value that the other sets favour, or the mean of those that they find equal."""
    chosen = {}
    for constant, values in CHOICES.items():
        merits = {
            value: round(sum(sum(_with(other, **{constant: value})) for other in SETS if other != name), 2)
            for value in values
        }
        best = [value for value in values if merits[value] == max(merits.values())]
        chosen[constant] = sum(best) / len(best)
    return _with(name, **chosen)


if __name__ == "__main__":
    main()
