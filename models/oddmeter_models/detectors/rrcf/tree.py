"""One random cut tree in flat arrays, with the paper's InsertPoint and ForgetPoint.

Nodes lie in preorder and need no links: a subtree of m points owns m - 1 rows of `cuts` and `boxes`, and
m places of `leaves`. A lone point therefore has no row. A leaf of duplicates is a subtree whose box has no
extent; it uses only the first of its rows. Coordinates are whole numbers, so no comparison is ever close.
Hot loops index by `np.uint64`, which spares numba its test for negative indices.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Indices
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.detectors.rrcf.chance import below, mix

Point = NDArray[np.signedinteger[Any]]  # [dimension]

DIMENSION, POSITION, LEFT_MASS = range(3)
LOW, HIGH = range(2)


class Tree(NamedTuple):
    cuts: NDArray[np.int16]  # [node, 3]; points at POSITION or below go left; LEFT_MASS is 0 for a leaf
    boxes: NDArray[np.int8]  # [node, LOW or HIGH, dimension]
    leaves: NDArray[np.int16]  # [place]; rows of `points`, from the leftmost leaf to the rightmost
    points: NDArray[np.int8]  # [slot, dimension]


class Subtree(NamedTuple):
    node: int  # its first row of `cuts` and `boxes`
    place: int  # its first place in `leaves`
    mass: int  # its number of points, duplicates included


@uncounted
def insert_point(tree: Tree, size: int, slot: int, seed: np.uint64) -> None:
    """Add `tree.points[slot]` to a tree of `size` points."""
    if size == 0:
        tree.leaves[0] = slot
        return
    point, at = tree.points[slot], Subtree(0, 0, size)
    while True:
        # A random cut of the box widened to the point either falls in the old span or isolates the point.
        low, high = box(tree, at)
        span, gap = span_and_gap(low, high, point)
        offset = below(span + gap, mix(seed, at.node)) - span
        if offset >= 0:
            break
        if gap:
            _enclose(tree.boxes[at.node], low, high, point, point)
        right = goes_right(tree, at, point)
        parent, at = at, child(tree, at, right)
        tree.cuts[parent.node, LEFT_MASS] += 1 - right

    dimension, position = _cut_in_gap(low, high, point, offset)
    right = point[dimension] > position
    place = at.place + at.mass * right
    _open_row(tree.leaves, place, size)
    _open_row(tree.cuts, at.node, size - 1)
    _open_row(tree.boxes, at.node, size - 1)
    tree.leaves[place] = slot
    tree.cuts[at.node, DIMENSION], tree.cuts[at.node, POSITION] = dimension, position
    tree.cuts[at.node, LEFT_MASS] = 0 if not gap else at.mass if right else 1
    _enclose(tree.boxes[at.node], low, high, point, point)  # an opened row still holds `low` and `high`


@uncounted
def forget_point(tree: Tree, size: int, slot: int, path: Indices) -> None:
    """Remove `tree.points[slot]` from a tree of `size` points, which is left as if it had never come.

    `path[size, 3]` is scratch space for the subtrees passed on the way down.
    """
    if size == 1:
        return
    point, at = tree.points[slot], Subtree(0, 0, size)
    depth = 0
    while at.mass > 1 and tree.cuts[at.node, LEFT_MASS]:
        path[depth, 0], path[depth, 1], path[depth, 2] = at.node, at.place, at.mass - 1
        depth += 1
        right = goes_right(tree, at, point)
        parent, at = at, child(tree, at, right)
        tree.cuts[parent.node, LEFT_MASS] -= 1 - right

    place = at.place
    while tree.leaves[place] != slot:
        place += 1
    if at.mass > 1:  # its duplicates keep the leaf
        spare_row = at.node + at.mass - 2
    else:  # its sibling replaces their parent
        depth -= 1
        spare_row = path[depth, 0]
    _close_row(tree.leaves, place, size)
    _close_row(tree.cuts, spare_row, size - 1)
    _close_row(tree.boxes, spare_row, size - 1)

    for level in range(depth - 1, -1, -1):
        at = Subtree(path[level, 0], path[level, 1], path[level, 2])
        low, high = box(tree, child(tree, at, False))
        other_low, other_high = box(tree, child(tree, at, True))
        _enclose(tree.boxes[at.node], low, high, other_low, other_high)


@uncounted
def goes_right(tree: Tree, at: Subtree, point: Point) -> bool:
    cut = tree.cuts[np.uint64(at.node)]
    return bool(point[np.uint64(cut[DIMENSION])] > cut[POSITION])


@uncounted
def child(tree: Tree, at: Subtree, right: bool) -> Subtree:
    """By arithmetic, since the CPU would mispredict half of the branches."""
    left_mass = tree.cuts[np.uint64(at.node), LEFT_MASS]
    skipped = left_mass * right
    return Subtree(at.node + max(skipped, 1), at.place + skipped, left_mass + at.mass * right - 2 * skipped)


@uncounted
def box(tree: Tree, at: Subtree) -> tuple[Point, Point]:
    """The lowest and the highest corner of the subtree's bounding box."""
    if at.mass == 1:
        point = tree.points[tree.leaves[at.place]]
        return point, point
    bounds = tree.boxes[np.uint64(at.node)]
    return bounds[LOW], bounds[HIGH]


@uncounted
def span_and_gap(low: Point, high: Point, point: Point) -> tuple[int, int]:
    """Summed over dimensions: the ranges of a box, and how far the point lies outside it."""
    span = widened = 0
    for dimension in range(len(point)):
        span += high[dimension] - low[dimension]
        widened += max(high[dimension], point[dimension]) - min(low[dimension], point[dimension])
    return span, widened - span


@uncounted
def _cut_in_gap(low: Point, high: Point, point: Point, offset: int) -> tuple[int, int]:
    """The dimension and position at `offset` along the gaps between box and point, laid end to end."""
    for dimension in range(len(point)):
        start = min(high[dimension], point[dimension])
        gap = max(max(low[dimension], point[dimension]) - start, 0)
        if offset < gap:
            return dimension, start + offset
        offset -= gap
    return 0, 0  # a duplicate needs no cut


@uncounted
def _enclose(bounds: NDArray[np.int8], low: Point, high: Point, other_low: Point, other_high: Point) -> None:
    for dimension in range(len(low)):
        bounds[LOW, dimension] = min(low[dimension], other_low[dimension])
        bounds[HIGH, dimension] = max(high[dimension], other_high[dimension])


@uncounted
def _open_row(array: NDArray[Any], row: int, used: int) -> None:
    """Move the rows from `row` on up by one. Slice assignment is far slower, both to run and to compile."""
    flat, width = array.reshape(array.size), array.size // len(array)
    for at in range(used * width - 1, row * width - 1, -1):
        flat[np.uint64(at + width)] = flat[np.uint64(at)]


@uncounted
def _close_row(array: NDArray[Any], row: int, used: int) -> None:
    flat, width = array.reshape(array.size), array.size // len(array)
    for at in range(row * width, (used - 1) * width):
        flat[np.uint64(at)] = flat[np.uint64(at + width)]
