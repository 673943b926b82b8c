"""Why something is suspected, in one line."""

from collections.abc import Sequence

from oddmeter.wording import rough_duration
from oddmeter_models.base.block import Indices

NAMES_SHOWN = 3

Positions = Indices | tuple[()]


def reason(
    kind: str,
    value: float,
    expected: float,
    *,
    delay: float | None,
    callers: Positions,
    servers: Positions,
    starved: Positions,
    names: Sequence[str],
    is_waiting: bool = False,
) -> str:
    """`delay` is the seconds after the first to move, or None where that tells nothing.

    `callers` are those of `names` that it accounts for, and `servers` those that account for it.
    `starved` are the servers that have less work because it has. `is_waiting` says that
    `kind` measures its outgoing calls.
    """
    parts = [f"{kind or 'its value'} {movement(value, expected)}"]
    if delay is not None:
        parts.append(f"it moved {rough_duration(delay)} after the first" if delay else "it moved first")
    if len(servers):
        verb = "is" if len(servers) == 1 else "are"
        parts.append(f"but it depends on {_listed(servers, names)}, which {verb} off too")
    elif is_waiting:
        parts.append("so look also at what it calls")
    elif len(callers):
        parts.append(f"and {_listed(callers, names)} {'depends' if len(callers) == 1 else 'depend'} on it")
    elif len(starved):
        parts.append(f"and {_listed(starved, names)} behind it lost work too")
    return ", ".join(parts)


def movement(value: float, expected: float) -> str:
    """`is up 4.2x`, `is down 33%`, `fell to 0`."""
    if not (expected > 0 and value > 0):
        zero = " to 0" if value == 0 else " from 0" if expected == 0 else ""
        return ("rose" if value > expected else "fell") + zero
    if (factor := value / expected) >= 2:
        return f"is up {factor:,.{1 if factor < 10 else 0}f}x"
    change = abs(factor - 1)
    return f"is {'up' if factor > 1 else 'down'} {change:.{0 if 0.1 <= change <= 0.99 else 1}%}"


def _listed(positions: Positions, names: Sequence[str]) -> str:
    shown = [names[at] for at in positions[:NAMES_SHOWN]]
    if len(positions) > NAMES_SHOWN:
        shown[-1] = f"{len(positions) - NAMES_SHOWN + 1:,} more"
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
