"""What every section shares: a row of figures, CPU timing and the table."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    unit: str  # a rate ends in "/s"; any other unit is a cost, where less is better
    peer: str = ""
    theirs: float | None = None  # the peer's figure, in the same unit
    target: str = ""

    @property
    def ratio(self) -> float | None:
        """How many times better than the peer."""
        if self.theirs is None:
            return None
        return self.ours / self.theirs if self.unit.endswith("/s") else self.theirs / self.ours


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time that this process, all threads together, takes for one call of `work`."""
    costs = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        costs.append(time.process_time() - started)
    return min(costs)


def table(rows: Iterable[Row]) -> Iterator[str]:
    """Its lines, each as soon as it is known."""
    yield "| Work | oddmeter | Peer | Ratio | Target |\n|---|---|---|---|---|"
    for row in rows:
        peer = "" if row.theirs is None else f"{row.peer}: {_figure(row.theirs)} {row.unit}"
        ratio = "" if row.ratio is None else f"{_figure(row.ratio)}x"
        yield f"| {row.work} | {_figure(row.ours)} {row.unit} | {peer} | {ratio} | {row.target} |"


def _figure(number: float) -> str:
    """Three significant digits, with no exponent on large numbers."""
    return f"{float(f'{number:.3g}'):,.10g}"
