"""Collusive displacement, the paper's anomaly score."""

from oddmeter_models.base.block import Floats
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.detectors.rrcf.tree import (
    DIMENSION,
    Point,
    Subtree,
    Tree,
    box,
    child,
    goes_right,
    span_and_gap,
)


@uncounted
def tree_codisp(tree: Tree, size: int, point: Point, blame: Floats) -> float:
    """The CoDisp that `point` would have once inserted, averaged over every cut that could isolate it.

    CoDisp is the largest ratio of a sibling's mass to that of the subtree holding the point, along its path.
    `blame[d]` gains the part that is due to cuts in dimension d; it may cover only the first dimensions.
    """
    at = Subtree(0, 0, size)
    codisp, reached = 0.0, 1.0  # the chance that no new cut has isolated the point above `at`
    collusive, culprit = 0.0, 0  # the largest ratio so far, and the dimension of its cut
    while True:
        low, high = box(tree, at)
        span, gap = span_and_gap(low, high, point)
        if gap:
            density = reached / (span + gap)
            reached = density * span
            codisp += density * gap * max(at.mass, collusive)
            if at.mass > collusive:
                for d in range(len(blame)):
                    blame[d] += density * at.mass * max(point[d] - high[d], low[d] - point[d], 0)
            elif culprit < len(blame):
                blame[culprit] += density * gap * collusive
        if not span:
            break
        parent, at = at, child(tree, at, goes_right(tree, at, point))
        ratio = (parent.mass - at.mass) / (at.mass + 1)
        if ratio > collusive:
            collusive, culprit = ratio, tree.cuts[parent.node, DIMENSION]
    if culprit < len(blame):
        blame[culprit] += reached * collusive  # as a duplicate, it joins the leaf
    return codisp + reached * collusive
