"""The bar on gravity: what `pages_per_week` incidents a week have reached in the last two weeks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from oddmeter.causes.calls import CallGraph
from oddmeter.config.schema import Alert
from oddmeter.incidents.gravity import LARGEST_SIZE, MEMORY, GravityModel, is_symptom
from oddmeter.incidents.grouping import Group, Grouper
from oddmeter.incidents.ledger import Ledger
from oddmeter.incidents.records import Episode
from oddmeter_models.base.clock import DAY, WEEK

# As with burn rates, a short window raises the bar too, if it has so many times the wanted rate.
SHORT_WINDOW, SHORT_FACTOR = 3 * DAY, 1.5
SHORT_FEWEST = 10  # fewer incidents than this are bad luck, at any rate
HIGHEST = 0.95 * LARGEST_SIZE  # so that a series that collapses for the first time always pages
TOP_SERIES = 5


class Bar(Struct, frozen=True):
    gravity: float = 0.0  # an incident pages above it
    incidents_per_week: float = 0.0  # that there were, of any gravity
    raised_by: list[tuple[dict[str, str], int]] = []  # series, and their incidents over it


class PastIncident(NamedTuple):
    gravity: float
    worst: Episode


def learn_bar(found: Sequence[PastIncident], since: int, now: int, pages_per_week: float) -> Bar:
    """`found` is gravest first. A short memory counts as a week, as a bad first day is not the usual one."""
    weeks = max((now - since) / WEEK, 1)
    lately = [each for each in found if each.worst.first >= now - SHORT_WINDOW]
    over = max(
        _down_to(found, pages_per_week * weeks),
        _down_to(lately, max(SHORT_FACTOR * pages_per_week * SHORT_WINDOW / WEEK, SHORT_FEWEST)),
        key=lambda over: over[-1].gravity if over else 0,
    )
    counts = Counter((each.worst.watch, each.worst.key) for each in over)
    labels = {(each.worst.watch, each.worst.key): each.worst.watched_labels for each in over}
    top_series = [(labels[series], count) for series, count in counts.most_common(TOP_SERIES)]
    return Bar(min(over[-1].gravity, HIGHEST) if over else 0, len(found) / weeks, top_series)


def _down_to(found: Sequence[PastIncident], allowed: float) -> Sequence[PastIncident]:
    """Down to the first that is one too many, or none if none is."""
    return found[: int(allowed) + 1] if len(found) > allowed else ()


def fired_episodes(ledger: Ledger, now: int) -> tuple[list[Episode], int]:
    """The episodes that have fired, and the time from which they count towards the bar."""
    hindcasts, oldest = ledger.hindcasts.values(), now - MEMORY
    covered_until = {each.watch: each.end for each in sorted(hindcasts, key=lambda each: each.end)}
    live = (each for each in ledger.episodes.values() if each.first >= covered_until.get(each.watch, 0))
    episodes = [*live, *(episode for each in hindcasts for episode in each.episodes)]
    since = min([ledger.since or now, *(each.start for each in hindcasts)])
    return [each for each in episodes if each.fired is not None], max(since, oldest)


def past_incidents(episodes: Iterable[Episode], model: GravityModel, calls: CallGraph) -> list[PastIncident]:
    """The incidents that these episodes make, gravest first. Limits are left out, as no bar holds them."""
    found, alerts = [], model.alerts
    for group in regroup(episodes, alerts, calls):
        symptoms = [each for each in group if is_symptom(each, alerts.get(each.watch)) and not each.is_limit]
        if gravity := model.gravity(symptoms):
            found.append(PastIncident(gravity, max(symptoms, key=model.weigh)))
    return sorted(found, key=lambda each: -each.gravity)


def regroup(
    episodes: Iterable[Episode], alerts: Mapping[str, Alert], calls: CallGraph
) -> list[Sequence[Episode]]:
    """From their final states alone."""
    events: dict[int, list[Episode]] = defaultdict(list)
    for episode in episodes:
        events[episode.first].append(replace(episode, ended=None))
        if episode.ended:
            events[episode.ended].append(episode)
    grouper, closed = Grouper(), list[Group]()
    grouper.calls = calls
    for time in sorted(events):
        for group in grouper.update(events[time], time):
            if group.is_over(alerts):
                grouper.close(group)
                closed.append(group)
    return [list(group.episodes.values()) for group in (*closed, *grouper.groups.values())]
