"""Ranks suspects by how far off they are, by who moved first, and by depth in the call graph.

Each suspect starts with the size of its own clues, which is less if it moved late. Faults travel from a
server up to its callers, so a caller then hands its blame to the suspects below it, as far as they are large
and early enough to account for it. A loss of work travels the other way, and so does its blame.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from oddmeter.causes.calls import CallGraph
from oddmeter.causes.reasons import reason
from oddmeter.causes.subjects import subject_of
from oddmeter.frame import Labels
from oddmeter_models.base.block import Floats, Indices

MOST_SCORE = 100.0
MOST_FACTOR = 100.0  # a fall to nothing counts as one by this factor
FROM_ZERO = 2.0  # and a rise from nothing as one by this: a first stray error must not outweigh an outage
FALL = 0.5  # the weight of a fall: causes mostly rise, and what they starve falls
FURTHER = 0.5  # the weight of each further kind of clue, so that breadth never outweighs the largest
OTHER_KIND = 0.7  # the weight of a clue that measures something other than the symptom
WAITING = 0.5  # of its size, lost by a suspect whose outgoing calls are as far off as it is
GRAVE = 2.0  # the size from which a server accounts for any caller, as faults grow on their way up
KEPT = 0.1  # of its blame, by a suspect that another accounts for, or that the symptom does not depend on
SAME_TIME = 2  # steps: `rate(x[5m])` smears onsets by this much
HALVING_DELAY = 5  # further steps of lateness that halve a suspect's weight
SHORTEST_STEP = 30  # seconds; however fine the step, scrapes are about this far apart

_WORK = ("/s", "bytes/s", "cores")
_OUTGOING = re.compile(r"(client|upstream|outbound|outgoing).*(latency|duration|seconds|time|err|fail)")


@dataclass(frozen=True)
class Clue:
    """A series that is off."""

    labels: Labels  # with `watch`, for a watch's series
    onset: int  # Unix seconds
    step: int
    value: float  # typical of the time that it is off
    expected: float
    score: float  # its distance in units of its normal range: above 1 is anomalous, and 100 is the most
    unit: str = ""  # of `quantities.unit_of`; it tells a server that is merely given less work
    likeness: float = 1.0  # from 0 to 1: how closely it follows the symptom

    @property
    def kind(self) -> str:
        """What it measures."""
        return _kind(self.labels)


@dataclass(frozen=True)
class Suspect:
    name: str  # empty for the series that name nothing, which come last
    clues: Sequence[Clue]  # the most telling first
    reason: str
    blame: float = 0.0  # to compare with that of the others


@dataclass(frozen=True)
class _Evidence:
    name: str
    clues: list[Clue]
    node: str | None  # in the call graph
    size: float
    strain: float  # the size of the clues that could hurt a caller: all but those of having less work
    first: Clue  # the earliest of its large clues


def size_of(value: Floats, expected: Floats, score: Floats, units: Sequence[str] | str = "") -> Floats:
    """The geometric mean of how unusual a change is and by what factor, both as logarithms.

    Either alone misleads: a flat series is unusual when it moves by 1%, and an idle one doubles by chance.
    A share that falls from nearly all is judged by its complement, so 99.9% to 97% is a rise in failures.
    """
    whole = np.where(expected > 1, 100, 1)
    is_share = (value < expected) & (expected <= whole) & (expected >= 0.99 * whole)
    is_share &= np.isin(units, ("", "ratio"))
    value, expected = (np.where(is_share, 1.001 - each / whole, each) for each in (value, expected))
    expected = np.where(expected == 0, value / FROM_ZERO, expected)
    larger = np.maximum(np.abs(value), np.abs(expected))
    smaller = np.maximum(larger - np.abs(value - expected), larger / MOST_FACTOR)
    with np.errstate(invalid="ignore"):
        sizes = np.sqrt(np.log1p(np.clip(score, 0, MOST_SCORE)) * np.log(larger / smaller))
    weighted: Floats = np.where(value < expected, FALL, 1) * np.nan_to_num(sizes)
    return weighted


def rank(
    clues: Iterable[Clue], calls: CallGraph, symptom: Labels | None = None, by: str | None = None
) -> list[Suspect]:
    """Likeliest first. A suspect is a value of the label `by`, or else what its series are about."""
    if not (suspects := _gather(list(clues), calls, symptom, by)):
        return []
    size, strain, onset, step = np.array(
        [(s.size, s.strain, s.first.onset, s.first.step) for s in suspects]
    ).T
    step = np.maximum(step, SHORTEST_STEP)
    delay = onset - onset[size >= size.max() / 2].min()
    own = size * _promptness(delay / step)

    caller, server = calls.dependencies([each.node for each in suspects])
    share = np.minimum(strain[server] / np.minimum(size[caller], GRAVE), 1) ** 2
    share *= _promptness((onset[server] - onset[caller]) / np.maximum(step[server], step[caller]))
    is_starved = (strain[server] == 0) & (2 * (size - strain)[caller] >= size[server])
    givers, takers = np.r_[caller, server], np.r_[server, caller]
    shares, handed = np.r_[share, is_starved], np.zeros(len(suspects))
    np.maximum.at(handed, givers, shares)
    blame = (own + np.bincount(takers, shares * own[givers], len(suspects))) * (1 - (1 - KEPT) * handed)
    if symptom and (top := node_of(symptom, name_of(symptom, by), calls)):
        related = {top, *calls.below(top)}
        blame *= [1 if each.node in related else KEPT for each in suspects]

    names = [each.name for each in suspects]
    order = np.lexsort((names, -blame, [not name for name in names]))
    places, told = np.argsort(order), share > 0.5
    callers = _linked(server[told], caller[told], places)
    servers = _linked(caller[told], server[told], places)
    starved = _linked(caller[is_starved], server[is_starved], places)
    is_late = delay > SAME_TIME * step
    is_first = ~is_late & (np.count_nonzero(~is_late) == 1) & (len(suspects) > 1)
    return [
        Suspect(
            names[at],
            suspects[at].clues,
            reason(
                *((top_clue := suspects[at].clues[0]).kind, top_clue.value, top_clue.expected),
                delay=delay[at] if is_late[at] else 0 if is_first[at] else None,
                callers=callers.get(at, ()),
                servers=servers.get(at, ()),
                starved=starved.get(at, ()),
                names=names,
                is_waiting=top_clue.value > top_clue.expected and _is_outgoing(top_clue.kind),
            ),
            float(blame[at]),
        )
        for at in order.tolist()
    ]


def _gather(clues: list[Clue], calls: CallGraph, symptom: Labels | None, by: str | None) -> list[_Evidence]:
    value, expected, score = np.array([(c.value, c.expected, c.score) for c in clues], float).reshape(-1, 3).T
    sizes = size_of(value, expected, score, [clue.unit for clue in clues])
    if symptom:
        sizes *= [clue.likeness * (1 if clue.kind == _kind(symptom) else OTHER_KIND) for clue in clues]
    sizes = np.maximum(sizes, 1e-6)
    groups: dict[str, list[tuple[float, Clue]]] = defaultdict(list)
    order = np.argsort(-sizes, kind="stable")
    for size, at in zip(sizes[order].tolist(), order.tolist(), strict=True):
        groups[name_of(clues[at].labels, by)].append((size, clues[at]))
    return [_evidence(name, sized, calls) for name, sized in groups.items()]


def _evidence(name: str, sized: list[tuple[float, Clue]], calls: CallGraph) -> _Evidence:
    """Only the largest rise and fall of each kind count, so that ten replicas weigh no more than one."""
    largest, first = sized[0]
    counted: dict[tuple[str, bool], Clue] = {}
    repeats, total, strain, outgoing = [], 0.0, 0.0, 0.0
    for size, clue in sized:
        if (key := (clue.kind, clue.value < clue.expected)) in counted:
            repeats.append(clue)
            continue
        kind, fell = key
        total += (weighted := size * FURTHER ** len(counted))
        strain += 0 if fell and clue.unit in _WORK else weighted
        counted[key] = clue
        if not outgoing and _is_outgoing(kind):
            outgoing = size
        if clue.onset < first.onset and size >= largest / 2:
            first = clue
    own = 1 - WAITING * (outgoing / largest) ** 2
    node = node_of(sized[0][1].labels, name, calls)
    return _Evidence(name, [*counted.values(), *repeats], node, own * total, strain, first)


def name_of(labels: Labels, by: str | None) -> str:
    """Of the suspect to which a series belongs."""
    return labels.get(by, "") if by else subject_of(labels).name


def node_of(labels: Labels, name: str, calls: CallGraph) -> str | None:
    """Its place in the call graph."""
    if name in calls.nodes:
        return name
    return min(subject_of(labels).names & calls.nodes, default=None) if calls.nodes else None


def _kind(labels: Labels) -> str:
    if "watch" not in labels:
        return labels.get("__name__", "")
    return f"{labels['watch']} {labels['feature']}" if "feature" in labels else labels["watch"]


@lru_cache(maxsize=4096)
def _is_outgoing(kind: str) -> bool:
    return bool(_OUTGOING.search(kind.lower()))


def _promptness(steps_late: Floats) -> Floats:
    return 1 / (1 + np.maximum(steps_late - SAME_TIME, 0) / HALVING_DELAY)


def _linked(owners: Indices, others: Indices, places: Indices) -> dict[int, Indices]:
    """The others of each owner, in the order of their places."""
    order = np.argsort(owners * len(places) + places[others])
    distinct, starts = np.unique(owners[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(others[order], starts)[1:], strict=True))
