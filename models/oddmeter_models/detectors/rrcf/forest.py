"""A forest over a stream: its layout, reservoir sampling and mean CoDisp."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Floats, Indices
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.detectors.rrcf.chance import below, mix
from oddmeter_models.detectors.rrcf.codisp import tree_codisp
from oddmeter_models.detectors.rrcf.tree import Point, Tree, forget_point, insert_point

TREES_PER_SAMPLE = 10  # trees that cut the same reservoir: more saves memory, fewer keep more of the past
MEMORY = 40  # a sampled point's mean life, in tree sizes: shorter adapts sooner, and updates trees more often
EDGE = 127  # stored coordinates are clipped to this, which also stops one outlier from masking the next


class Forest(NamedTuple):
    cuts: NDArray[np.int16]  # [tree, node, 3]
    boxes: NDArray[np.int8]  # [tree, node, 2, dimension]
    leaves: NDArray[np.int16]  # [tree, place]
    samples: NDArray[np.int8]  # [sample, slot, dimension]
    seen: NDArray[np.int64]  # [1]; points offered so far


def empty_forest(trees: int, size: int, dimensions: int) -> Forest:
    if dimensions > (most := np.iinfo(np.int16).max):
        raise ValueError(f"rrcf takes {most} dimensions at most: lower `shingle`, or join fewer queries")
    return Forest(
        cuts=np.zeros((trees, size - 1, 3), np.int16),
        boxes=np.zeros((trees, size - 1, 2, dimensions), np.int8),
        leaves=np.zeros((trees, size), np.int16),
        samples=np.zeros((-(-trees // TREES_PER_SAMPLE), size, dimensions), np.int8),
        seen=np.zeros(1, np.int64),
    )


@uncounted
def codisp(forest: Forest, point: Point, blame: Floats) -> float:
    """The mean CoDisp of a point in a forest that is not empty. `blame` is set to the mean of the trees'."""
    total, trees = 0.0, len(forest.cuts)
    for dimension in range(len(blame)):
        blame[dimension] = 0
    for index in range(trees):
        total += tree_codisp(_tree(forest, index), tree_size(forest), point, blame)
    for dimension in range(len(blame)):
        blame[dimension] /= trees
    return total / trees


@uncounted
def update(forest: Forest, point: Point, seed: np.uint64, path: Indices) -> None:
    """Offer a point to each reservoir. Samples are uniform until MEMORY is reached, then favour the recent.

    `path` is scratch space for `forget_point`.
    """
    size, capacity = tree_size(forest), forest.leaves.shape[1]
    forest.seen[0] += 1
    candidates = min(forest.seen[0], MEMORY * capacity)
    for sample in range(len(forest.samples)):
        slot = size if size < capacity else below(candidates, mix(seed, -1 - sample))
        if slot >= capacity:
            continue
        first, end = sample * TREES_PER_SAMPLE, min((sample + 1) * TREES_PER_SAMPLE, len(forest.cuts))
        if size == capacity:
            for index in range(first, end):
                forget_point(_tree(forest, index), size, slot, path)
        for dimension in range(len(point)):
            forest.samples[sample, slot, dimension] = min(max(point[dimension], -EDGE), EDGE)
        for index in range(first, end):
            insert_point(_tree(forest, index), min(size, capacity - 1), slot, mix(seed, index))


@uncounted
def tree_size(forest: Forest) -> int:
    """The number of points now in each tree."""
    return int(min(forest.seen[0], forest.leaves.shape[1]))


@uncounted
def _tree(forest: Forest, index: int) -> Tree:
    points = forest.samples[index // TREES_PER_SAMPLE]
    return Tree(forest.cuts[index], forest.boxes[index], forest.leaves[index], points)
