"""The pager's verdicts as samples, which the rules turn into alerts.

An alert's series is above 0 while it fires, and then 0 for a while. The rules look back for it, so its mere
absence, as in a restart, resolves nothing. Its text is in a series of its own, which the value names.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from oddmeter import names
from oddmeter.config.schema import Alert, Watch
from oddmeter.hashing import hash_data
from oddmeter.incidents.gravity import alerts_alone
from oddmeter.incidents.pager import Pager
from oddmeter.incidents.records import Episode, Incident, Notice, Route
from oddmeter.sinks.labels import published_labels
from oddmeter.status import AlertSample

LINGER = names.ALERT_LOOKBACK + 300  # seconds of zeros, which must outlast any copy that stopped while firing
LONGEST_TEXT = 2000  # bytes; Mimir refuses a label's value of over 2048
_NUMBERS = 10**11  # VictoriaMetrics keeps twelve digits of a value

log = logging.getLogger(__name__)


class _Alert(NamedTuple):
    metric: str
    labels: dict[str, str]
    identity: object
    is_firing: bool
    text: Callable[[], dict[str, str]]
    is_lost: bool  # a 0 would overrule the shard that may still see it


class ActiveAlerts:
    """An alert keeps the text with which it began, so that it is two series from start to end."""

    def __init__(self) -> None:
        self._firing: dict[int, tuple[AlertSample, AlertSample]] = {}  # by number
        self._over: dict[int, tuple[AlertSample, float]] = {}  # and since when, on the monotonic clock

    def update(
        self, pager: Pager, episodes: Iterable[Episode], watches: Sequence[Watch], url: str
    ) -> list[AlertSample]:
        """`episodes` holds all that are open, or that ended within `LINGER`."""
        before, self._firing, now = self._firing, {}, time.monotonic()
        for alert in _alerts(pager, episodes, watches, url):
            number = hash_data([alert.identity, alert.labels]) % _NUMBERS + 1
            if alert.is_firing:
                self._firing[number] = before.get(number) or _begin(alert, number)
                self._over.pop(number, None)
            elif alert.is_lost:
                before.pop(number, None)
            elif number not in self._over:
                self._over[number] = _state(alert, number), now
        self._over |= {number: (before[number][0], now) for number in before.keys() - self._firing.keys()}
        self._over = {number: over for number, over in self._over.items() if now - over[1] < LINGER}
        firing = [sample for pair in self._firing.values() for sample in pair]
        return firing + [state._replace(value=0) for state, _ in self._over.values()]


def _alerts(
    pager: Pager, episodes: Iterable[Episode], watches: Sequence[Watch], url: str
) -> Iterator[_Alert]:
    oldest = pager.now - LINGER
    for incident in pager.ledger.incidents.values():
        if (incident.ended or oldest) >= oldest:
            yield from _of_incident(pager, incident, f"{url}/#/incidents/{incident.id}")
    alone = {each.name: each.alert for each in watches if each.alert.per == "series"}
    for episode in episodes if alone else ():
        if alerts_alone(episode, alone.get(episode.watch)) and (episode.ended or oldest) >= oldest:
            address = f"{url}/#/series/{episode.watch}:{episode.key:016x}"
            yield _of_series(pager, episode, alone[episode.watch], address)


def _of_incident(pager: Pager, incident: Incident, url: str) -> Iterator[_Alert]:
    """One for each route of each page. Until there is a page, it is `info`."""

    is_lost = bool(incident.ended) and any(each.is_lost for each in pager.ledger.members(incident))

    def alert(route: Route, own: dict[str, str], is_firing: bool, notice: Notice | None) -> _Alert:
        labels = _overlaid(_routing(route), own | {names.INCIDENT: incident.id})
        return _Alert(
            names.INCIDENT_ALERT,
            labels,
            incident.id,
            is_firing and incident.ended is None,
            lambda: _text(notice or pager.notice(incident), route, url),
            is_lost,
        )

    for number, page in enumerate(incident.pages, 1):
        for route in page.routes:
            yield alert(route, {names.PAGE_NUMBER: str(number)}, True, page.notice)
    if not incident.pages or incident.pages[0].time != incident.opened:
        for route in pager.routes(incident):
            labels = {name: value for name, value in route.labels.items() if name != names.SEVERITY}
            yield alert(Route("info", labels, route.runbook_url), {}, not incident.pages, None)


def _of_series(pager: Pager, episode: Episode, alert: Alert, url: str) -> _Alert:
    own = published_labels(episode.labels, episode.watch)
    return _Alert(
        names.SERIES_ALERT,
        _overlaid(own, _routing(alert) | {names.WATCH: episode.watch}),
        episode.id,
        episode.ended is None,
        lambda: _text(pager.notice_of(episode), alert, url),
        episode.is_lost,
    )


def _routing(route: Route | Alert) -> dict[str, str]:
    labels = {names.SEVERITY: route.severity, **route.labels}
    return {name: value for name, value in labels.items() if not name.startswith("__")}


def _overlaid(labels: Mapping[str, str], over: Mapping[str, str]) -> dict[str, str]:
    """A label that is overwritten, here or by Prometheus, is kept under another name."""
    result = dict(labels)
    for name in ("alertname", *over):
        if name in result and (name != names.WATCH or result[name] != over[name]):
            exported = names.EXPORTED_PREFIX + name
            result[exported] = result.get(exported, "") + result.pop(name)
    return {**result, **over}


def _text(notice: Notice, route: Route | Alert, url: str) -> dict[str, str]:
    text = {"summary": notice.summary, "description": notice.description, "runbook_url": route.runbook_url}
    return {name: _cut(value) for name, value in (text | {"url": url}).items() if value}


def _cut(text: str) -> str:
    """In the middle, since the suspects come last."""
    encoded, half = text.encode(), LONGEST_TEXT // 2
    if len(encoded) <= LONGEST_TEXT:
        return text
    return f"{encoded[:half].decode(errors='ignore')}…{encoded[-half:].decode(errors='ignore')}"


def _state(alert: _Alert, number: int) -> AlertSample:
    labels = {
        names.CARRIED_PREFIX + name if name in names.TARGET_LABELS else name: value
        for name, value in alert.labels.items()
        if value
    }
    return AlertSample(alert.metric, labels | {names.ALERT_NUMBER: str(number)}, number)


def _begin(alert: _Alert, number: int) -> tuple[AlertSample, AlertSample]:
    text = alert.text()
    if names.PAGE_NUMBER in alert.labels and alert.metric == names.INCIDENT_ALERT:
        log.info("paging for incident %s: %s", alert.identity, text["summary"])
    return _state(alert, number), AlertSample(names.ALERT_INFO, text | {names.ALERT_NUMBER: str(number)}, 1)
