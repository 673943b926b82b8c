"""The settings that Tuning takes for a watch: any that the config does, unless nothing on record can tell."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddmeter.config.dump import dump, dump_keys
from oddmeter.config.durations import format_duration
from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.config.watch import Settings
from oddmeter.errors import OddmeterError
from oddmeter.incidents.records import Episode
from oddmeter.incidents.timing import Timing
from oddmeter.quantities import format_quantity
from oddmeter.web.record import BadRequest, unit_in
from oddmeter.web.shapes import Option

PARAMETERS = ("sensitivity", "wait", "direction", "floor")

# What is suggested. A report holds the outcome of every combination, so each list is short.
SENSITIVITIES = (0.5, 0.7, 1.25, 1.5)  # times the present one
WAITS = (0, 10, 30, 60, 120, 300, 600, 1200, 3600, 3 * 3600, 12 * 3600, 3 * 86400)  # seconds
SHORTER_WAITS, LONGER_WAITS = 2, 3
FLOORS = (0.1, 0.25, 0.5)


class Parameters:
    def __init__(self, watch: Watch, reach: float, has_scores: bool) -> None:
        """`reach` is the factor by which the sensitivity can be raised."""
        self.watch, self._highest = watch, _rounded(reach * watch.sensitivity)
        far = f"Over {self._highest:g} is too far from what was scored, so try it"
        why = far if has_scores else "Scores under 1 are not stored, so try a higher one"
        self.limits = {"sensitivity": f"{why} with oddmeter backtest."}
        if watch.direction != "both":
            self.limits["direction"] = "The other side was not scored, so try it with oddmeter backtest."
        if watch.min_deviation.absolute or watch.min_deviation.relative:
            self.limits["floor"] = (
                "Smaller shifts were not scored, so try a lower one with oddmeter backtest."
            )

    def tuned(self, chosen: Mapping[str, str]) -> Watch:
        changes = (
            self._change(parameter, chosen[parameter]) for parameter in PARAMETERS if chosen.get(parameter)
        )
        return self.watch.model_copy(update=dict(changes))

    def options(self, episodes: Sequence[Episode], chosen: Mapping[str, str]) -> dict[str, list[Option]]:
        """Each list has the present setting, and the one that is `chosen`."""
        watch, timing = self.watch, Timing.of(self.watch)
        ways = [_rounded(share * watch.sensitivity) for share in sorted([1, *SENSITIVITIES])]
        by_points = {wait // watch.step + 1: format_duration(wait) for wait in reversed(WAITS)}
        shorter = [text for points, text in sorted(by_points.items()) if points < timing.points]
        longer = [text for points, text in sorted(by_points.items()) if points > timing.points]
        present = _rounded(watch.sensitivity)
        suggested = {
            "sensitivity": [f"{each:g}" * (each != present) for each in ways if each <= self._highest],
            "wait": [*shorter[-SHORTER_WAITS:], "", *longer[:LONGER_WAITS]],
            "direction": ["", "up", "down"] if watch.direction == "both" else [""],
            "floor": ["", *self._floors(episodes)],
        }
        return {
            parameter: [
                self._option(parameter, each) for each in dict.fromkeys([*values, chosen.get(parameter, "")])
            ]
            for parameter, values in suggested.items()
        }

    def _change(self, parameter: str, text: str) -> tuple[str, Any]:
        """A key of the watch, and its new value."""
        watch, kind = self.watch, "relative" if "%" in text else "absolute"
        value: Any
        try:
            if parameter == "wait":
                wait = build(Settings, alert={"for": text}).alert.for_
                return "alert", watch.alert.model_copy(update={"for_": wait})
            if parameter == "floor":
                least = getattr(build(Settings, min_deviation={kind: text}).min_deviation, kind)
                key, value = "min_deviation", watch.min_deviation.model_copy(update={kind: least})
                is_known = least >= getattr(watch.min_deviation, kind)
            else:
                key, value = parameter, getattr(build(Settings, **{parameter: text}), parameter)
                is_known = (
                    watch.direction in ("both", value) if parameter == "direction" else value <= self._highest
                )
        except OddmeterError as error:
            raise BadRequest(str(error)) from None
        if not is_known:
            raise BadRequest(
                f"{parameter} {text} cannot be tried here. {self.limits[parameter].removesuffix('.')}"
            )
        return key, value

    def _option(self, parameter: str, text: str) -> Option:
        if not text:
            return Option("", self._present(parameter))
        key, value = self._change(parameter, text)
        # A default is written out too, or the config's own `defaults` would take its place.
        lines = dump_keys(self.watch.model_copy(update={key: value})).get(key)
        lines = lines or (dump({key: value}) if key == parameter else "")
        is_amount = parameter == "floor" and "%" not in text
        return Option(text, self._amount(value.absolute) if is_amount else text, {key: lines})

    def _present(self, parameter: str) -> str:
        watch, timing, floor = self.watch, Timing.of(self.watch), self.watch.min_deviation
        floors = [format_quantity(floor.relative, "ratio") * bool(floor.relative)]
        floors += [self._amount(floor.absolute) * bool(floor.absolute)]
        automatic = format_duration((timing.points - 1) * watch.step)
        return {
            "sensitivity": f"{watch.sensitivity:g}",
            "wait": format_duration(watch.alert.for_ or 0) if timing.is_literal else f"auto, {automatic}",
            "direction": watch.direction,
            "floor": " and ".join(filter(None, floors)) or "none",
        }[parameter]

    def _amount(self, amount: float) -> str:
        return "±" + format_quantity(amount, unit_in(self.watch, {}, self.watch.name))

    def _floors(self, episodes: Sequence[Episode]) -> list[str]:
        present = self.watch.min_deviation
        floors = [f"{share:.0%}" for share in FLOORS if share > present.relative]
        shifts = [shift for each in episodes if (shift := abs(each.value - each.expected))]
        amount = _round_down(float(np.median(shifts))) if shifts and not self.watch.queries else 0
        return floors + [f"{amount:g}"] * (amount > present.absolute)


def _rounded(sensitivity: float) -> float:
    return float(f"{sensitivity:.3g}")


def _round_down(number: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(number))
    return max((each for digit in (1, 2, 5) if (each := float(f"{digit}e{power}")) <= number), default=number)
