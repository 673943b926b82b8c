"""Who calls whom."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from oddmeter_models.base.block import Indices


class CallGraph:
    """Its nodes are names, as in `Subject.names`. It may have cycles."""

    def __init__(self, edges: Iterable[tuple[str, str]] = ()) -> None:
        self.edges = frozenset((client, server) for client, server in edges if client != server)
        self.servers: dict[str, set[str]] = defaultdict(set)
        self.clients: dict[str, set[str]] = defaultdict(set)
        for client, server in self.edges:
            self.servers[client].add(server)
            self.clients[server].add(client)
        self.nodes = frozenset(self.servers.keys() | self.clients.keys())

    def below(self, name: str) -> set[str]:
        """All that it calls, directly or through others."""
        return _reachable(name, self.servers)

    def above(self, name: str) -> set[str]:
        """All that call it, directly or through others."""
        return _reachable(name, self.clients)

    def dependencies(self, nodes: Sequence[str | None]) -> tuple[Indices, Indices]:
        """Positions in `nodes` of each caller, and of a server that it reaches and that cannot reach it."""
        known = np.flatnonzero([node in self.nodes for node in nodes])
        reached = dict.fromkeys(self.nodes, 0)  # a bit for each of `known`: a search from each is too slow
        for bit, at in enumerate(known.tolist()):
            reached[str(nodes[at])] |= 1 << bit
        grown = {node for node, bits in reached.items() if bits}
        while grown:
            servers, grown = grown, set()
            for server in servers:
                for client in self.clients.get(server, ()):
                    if (bits := reached[client] | reached[server]) != reached[client]:
                        reached[client] = bits
                        grown.add(client)
        width = len(known) // 8 + 1
        packed = b"".join(reached[str(nodes[at])].to_bytes(width, "little") for at in known.tolist())
        rows = np.frombuffer(packed, np.uint8).reshape(-1, width)
        reaches = np.unpackbits(rows, axis=1, count=len(known), bitorder="little")
        callers, called = np.nonzero(reaches > reaches.T)
        return known[callers], known[called]


def _reachable(start: str, edges: Mapping[str, set[str]]) -> set[str]:
    found, frontier = {start}, {start}
    while frontier := {far for near in frontier for far in edges.get(near, ())} - found:
        found |= frontier
    return found - {start}
