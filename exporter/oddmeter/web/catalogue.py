"""Finds series by their labels, and tells which are most alike."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from oddmeter.frame import Labels
from oddmeter.names import SHAPE, WATCH
from oddmeter.web.priority import give_way
from oddmeter.web.record import BadRequest, SeriesId
from oddmeter.web.shapes import Entry, Found, SeriesRow
from oddmeter_models.base.block import Floats, Indices, Keys

PEERS = 5  # more lines than this cannot be told apart
MOST_TERMS = 50  # each is a pass over every label

# static/search.js has the same, for a file that has no server.
_TERM = re.compile(r'([^\s{},="]+)="((?:[^"\\]|\\.)*)"|([^\s{},"]+)')


@dataclass(frozen=True)
class Listing:
    """The series of a watch, or of one partition of it."""

    watch: str
    keys: Keys  # [entity], as are the rest
    labels: Sequence[Labels]
    score: Floats
    clusters: Indices
    peers: Sequence[str] = ()  # the labels that siblings agree on

    def row(self, at: int) -> SeriesRow:
        score, shape = float(self.score[at]), int(self.clusters[at])
        return SeriesRow(
            str(SeriesId(self.watch, int(self.keys[at]))),
            self.watch,
            dict(self.labels[at]),
            None if np.isnan(score) else round(score, 3),
            None if shape < 0 else shape,
        )


class _Index:
    """Each distinct `name=value` is searched once, however many series have it."""

    def __init__(self, labels: Sequence[Labels]) -> None:
        self.labels = labels

    @cached_property
    def columns(self) -> dict[str, tuple[list[str], NDArray[np.int32]]]:
        """For each label, its distinct pairs as text, and [entity] which of them a series has."""
        columns = {}
        for name in set().union(*self.labels):
            give_way()
            codes: dict[str | None, int] = {}
            of = [codes.setdefault(labels.get(name), len(codes)) for labels in self.labels]
            texts = ["" if value is None else _pair(name, value) for value in codes]
            columns[name] = texts, np.array(of, np.int32)
        return columns

    def holding(self, term: str) -> NDArray[np.bool_]:
        found = np.zeros(len(self.labels), bool)
        for texts, of in self.columns.values():
            give_way()
            found |= np.array([term in text for text in texts])[of]
        return found


class Catalogue:
    def __init__(self, listings: Iterable[Listing], earlier: "Catalogue | None" = None) -> None:
        """The index of a listing whose labels have not changed is taken from `earlier`."""
        known = {id(index.labels): index for _, index in earlier.parts} if earlier else {}
        self.parts: list[tuple[Listing, _Index]] = [
            (each, known.get(id(each.labels)) or _Index(each.labels)) for each in listings
        ]

    def search(self, text: str, limit: int) -> Found:
        """Each word must be part of some `name=value`, and each `name="value"` the whole of one."""
        terms = [
            word.lower() or _pair(name, re.sub(r"\\(.)", r"\1", value))
            for name, value, word in _TERM.findall(text)
        ]
        if len(terms) > MOST_TERMS:
            raise BadRequest(f"a search may have up to {MOST_TERMS} words")
        return merged((_search(listing, index, terms, limit) for listing, index in self.parts), limit)

    def entry(self, series: SeriesId) -> Entry | None:
        for listing, _ in self.parts:
            if listing.watch == series.watch and len(rows := np.flatnonzero(listing.keys == series.key)):
                return _entry(listing, int(rows[0]))
        return None


def merged(parts: Iterable[Found], limit: int) -> Found:
    found = Found(0, 0, [])
    for part in parts:
        found.total, found.matching = found.total + part.total, found.matching + part.matching
        found.series += part.series
        found.notes += part.notes
    found.series.sort(key=lambda row: (row.score is None, -(row.score or 0), row.id))
    del found.series[limit:]
    return found


def _pair(name: str, value: object) -> str:
    return f"\n{name}={value}\n".lower()


def _search(listing: Listing, index: _Index, terms: Sequence[str], limit: int) -> Found:
    matches = np.ones(len(listing.keys), bool)
    shapes = np.unique(listing.clusters[listing.clusters >= 0]).tolist()
    for term in terms:
        if term not in _pair(WATCH, listing.watch) and matches.any():
            shaped = np.isin(listing.clusters, [each for each in shapes if term == _pair(SHAPE, each)])
            matches &= index.holding(term) | shaped
    rows = np.flatnonzero(matches)
    highest = rows[np.lexsort((listing.keys[rows], -listing.score[rows].round(3)))[:limit]]
    return Found(len(matches), len(rows), list(map(listing.row, highest.tolist())))


def _entry(listing: Listing, row: int) -> Entry:
    """It needs no index, which takes longer to build than a view may."""
    own, agrees = listing.labels[row], {}
    for name in {*own, "__name__", *listing.peers}:
        give_way()
        value = own.get(name)
        agrees[name] = np.array([labels.get(name) == value for labels in listing.labels])
    order = np.argsort(-np.sum(list(agrees.values()), axis=0), kind="stable")
    order, is_peer = (
        order[order != row],
        np.all([agrees[name] for name in ("__name__", *listing.peers)], axis=0),
    )
    peers = order[is_peer[order]]
    same_shape = order[(listing.clusters[order] == listing.clusters[row]) & (listing.clusters[row] >= 0)]
    rows = (list(map(listing.row, each[:PEERS].tolist())) for each in (peers, same_shape))
    return Entry(listing.row(row), *rows)
