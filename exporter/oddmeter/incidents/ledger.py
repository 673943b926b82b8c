"""The one store of episodes and incidents. Pages, annotations, reports and the web pages all read it."""

from collections.abc import Iterable

from msgspec import Struct

from oddmeter.incidents.records import Change, Episode, EpisodeId, Incident
from oddmeter_models.base.clock import DAY

KEEP = 30 * DAY
MOST_EPISODES = 200_000  # at about 1 KB each in memory
MOST_CHANGES = 20_000
SPARE = 0.9  # of a bound, that is kept once it is passed, so that trimming is rare


class Hindcast(Struct, frozen=True):
    """The episodes that a watch's first model finds in its own history, which set the first bar."""

    watch: str
    start: int
    end: int
    episodes: list[Episode]  # those that fired, in their final state


class Ledger:
    def __init__(self, keep: int = KEEP) -> None:
        self._keep = keep  # seconds
        self.episodes: dict[EpisodeId, Episode] = {}  # blips too
        self.incidents: dict[str, Incident] = {}  # those that have opened
        self.changes: list[Change] = []  # in time order
        self.hindcasts: dict[str, Hindcast] = {}  # by watch, or partition of it
        self.since: int | None = None  # when live episodes began to be kept

    def members(self, incident: Incident) -> list[Episode]:
        return [self.episodes[each] for each in incident.members if each in self.episodes]

    def is_news(self, episode: Episode) -> bool:
        known = self.episodes.get(episode.id)
        return known is None or (known.ended is None and known.seen < episode.seen)

    def find(self, name: str) -> Incident | None:
        """Also by the id of one that was merged into it, which an alert may still link to."""
        merged = (incident for incident in self.incidents.values() if name in incident.merged)
        return self.incidents.get(name) or next(merged, None)

    def add_changes(self, changes: Iterable[Change]) -> None:
        known = {
            (each.time, each.name, *sorted(each.labels.items())): each for each in (*self.changes, *changes)
        }
        self.changes = [known[key] for key in sorted(known)][-MOST_CHANGES:]

    def trim(self, now: int) -> None:
        """Past the bound, blips go first and those that paged last, each oldest first. Open ones stay."""
        oldest = now - self._keep
        self.changes = [change for change in self.changes if change.time >= oldest]
        self.hindcasts = {name: each for name, each in self.hindcasts.items() if each.end >= oldest}
        incidents = [each for each in self.incidents.values() if (each.ended or now) >= oldest]
        needed = {member for each in incidents if each.ended is None for member in each.members}
        paged = {member for each in incidents if each.pages for member in each.members}
        over = [each for each in self.episodes.values() if each.ended and each.id not in needed]
        over.sort(key=lambda each: (each.seen >= oldest, each.id in paged, each.fired is not None, each.seen))
        excess = len(self.episodes) - int(SPARE * MOST_EPISODES) if len(self.episodes) > MOST_EPISODES else 0
        for episode in over[: max(excess, sum(each.seen < oldest for each in over))]:
            del self.episodes[episode.id]
        self.incidents = {
            each.id: each
            for each in incidents
            if each.pages or any(map(self.episodes.__contains__, each.members))
        }
