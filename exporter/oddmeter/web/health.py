"""What is wrong with a running exporter: each problem once, with its cause and its fix."""

import time
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from oddmeter import promql
from oddmeter.status import Status, WatchStatus
from oddmeter.web.catalogue import Listing
from oddmeter.web.links import Links
from oddmeter.web.shapes import Health, Problem, Query, WatchRow
from oddmeter.wording import counted, format_number, printable, shortened

NAMED = 20  # series that have vanished
QUERIES = 10  # shown with one problem
LONGEST_QUERY = 20_000  # characters; only a partition's list of values makes one longer

UNAVAILABLE = "Prometheus does not answer"
UNTRAINED = "There is no model yet"
REFITTING = "A stored model is being fitted again"
APART = "This page shows only one shard"
STARTING = "Nothing has been scored yet"
TOLD = (STARTING, UNTRAINED, REFITTING, APART)  # no faults, but the incidents are not to be taken on trust
_GRAFANA = "Grafana fails"  # the one fault that costs no page
_VANISHED = "Series have vanished"
_REFUSED = "Series over max_series are not scored"
_BLIND = "A gap in Prometheus's scrapes leaves series unscored"
_EMPTY = "A query returns no series"

_QUERY_FAULTS = {  # by WatchStatus.query_fault
    "unavailable": (
        UNAVAILABLE,
        "Check that it is up, and prometheus.url and the login. oddmeter keeps trying, and then catches up.",
    ),
    "costly": (
        "A query is too much for Prometheus",
        "Narrow it, put it in a recording rule, give the watch partitions, or raise prometheus.timeout.",
    ),
    "wrong": (
        "A query fails",
        "Run it in Prometheus, and correct the watch. The config is reloaded when saved.",
    ),
}
_STAGE_FAULTS = {
    "score": ("Scoring fails", "See the log, and whether oddmeter is short of CPU or memory."),
    "train": (
        "A fit fails",
        "Mend the cause; a shorter history or more memory often does. It is tried again by itself. "
        "Until then the last model goes on or, without one, only gross faults are caught.",
    ),
    "save": (
        "State cannot be saved",
        "Give storage.path room and write access. Scoring goes on, but a restart would have to train again.",
    ),
}
_PART_FAULTS = {
    "pager": ("Incidents are not being formed", "Restart oddmeter, and report this with its log."),
    "topology": (
        "The topology cannot be read",
        "Run topology.query in Prometheus. The last call graph stays in use.",
    ),
    "changes": (
        "Changes cannot be read",
        "Run its query in Prometheus. Until then, no deploy is named or waited out.",
    ),
}


def listing_of(status: WatchStatus) -> Listing:
    """While its scores are stale, the series are those last seen, with no score."""
    name, seen = status.watch.name, status.last_seen
    if not seen:
        return Listing(name, np.empty(0, np.uint64), (), np.empty(0), np.empty(0, np.intp))
    score = seen.scores.score[:, -1] if status.latest else np.full(len(seen.keys), np.nan)
    return Listing(name, seen.keys, seen.labels, score, seen.clusters, status.watch.peers or ())


def health_of(status: Status, links: Links) -> Health:
    """Of one shard, with a problem for each watch that has it. `merged` makes the whole."""
    problems = [*_of_process(status), *(each for watch in status.watches for each in _of_watch(watch, links))]
    rows = [_row(each, status.shard, links) for each in status.watches]
    return Health(problems, rows)


def merged(
    shards: Iterable[Health],
    silent: Mapping[int, str],
    own: Status,
    has_others: bool,
    is_behind: bool = False,
) -> Health:
    """`is_behind` if the ledger could not be read."""
    shards = list(shards)
    rows = [row for shard in shards for row in shard.watches]
    found = [problem for shard in shards for problem in shard.problems]
    fix = "Start it, or check --shard-urls. Its watches are not in the incidents until then."
    found += [Problem(f"Shard {index} does not answer", why, fix) for index, why in silent.items()]
    if is_behind and "pager" not in own.paging.problems:
        cause = "The pager is busy or stuck. Alerts wait for it too."
        found.append(Problem("The incidents shown are out of date", cause, "If it lasts, restart oddmeter."))
    if own.shards > 1 and not has_others:
        cause = f"This is shard {own.shard} of {own.shards}, and it does not know where the others are."
        found.append(Problem(APART, cause, "Give every shard --shard-urls.", is_fault=False))
    # One empty partition is no fault: perhaps no value of the label hashes to it.
    with_data = {row.name for row in rows if row.state != "no_data"}
    found = [each for each in found if each.title != _EMPTY or each.watches[0] not in with_data]
    if any(each.title == UNAVAILABLE for each in found):
        found = [
            each
            for each in found
            if each.title not in (_PART_FAULTS[part][0] for part in ("topology", "changes"))
        ]
    problems: dict[object, Problem] = {}
    for problem in found:
        key = problem.title if problem.title == UNAVAILABLE else (problem.title, problem.cause)
        if (first := problems.setdefault(key, problem)) is not problem:
            first.watches = list(dict.fromkeys(first.watches + problem.watches))
            first.queries = (first.queries + problem.queries)[:QUERIES]
            first.series = (first.series + problem.series)[:NAMED]
            first.is_fault |= problem.is_fault
            first.series_count += problem.series_count
    for problem in problems.values():
        if problem.series_count:
            problem.cause = problem.cause.replace("{count}", counted(problem.series_count, "series"))
        problem.cause = printable(problem.cause)
    rows.sort(key=lambda row: (row.state == "scoring", row.name, row.partition or 0))
    gravest = sorted(problems.values(), key=lambda each: (not each.is_fault, each.title == _GRAFANA))
    return Health(gravest, rows, _facts(own))


def _facts(status: Status) -> dict[str, str]:
    facts = {"Shards": str(status.shards), "Served by shard": str(status.shard)} if status.shards > 1 else {}
    if writes := status.writes:
        counts = {"sent": writes.sent, "waiting": writes.pending, "dropped": sum(writes.dropped.values())}
        counts |= {"stored only in part": writes.unconfirmed} if writes.unconfirmed else {}
        facts |= {f"Samples {name}": format_number(count) for name, count in counts.items()}
    return facts


def _of_process(status: Status) -> Iterator[Problem]:
    if not status.healthy:
        yield Problem("Scoring has stopped", "The scheduler is stuck.", _PART_FAULTS["pager"][1])
    for part, why in status.paging.problems.items():
        if part in _PART_FAULTS:
            yield Problem(_PART_FAULTS[part][0], why, _PART_FAULTS[part][1])
    if cause := status.reload_problem:
        fix = "Correct the file; `oddmeter check` tries it. The previous config still runs."
        yield Problem("The edited config was refused", cause, fix)
    if status.writes and status.writes.problem:
        fix = "Check remote_write.url, its login, and that the receiver takes remote writes."
        yield Problem("Remote write fails", status.writes.problem, fix)
    if cause := status.grafana_problem:
        fix = "Check grafana.url and its token. Scoring goes on, without new annotations in either direction."
        yield Problem(_GRAFANA, cause, fix)


def _of_watch(status: WatchStatus, links: Links) -> Iterator[Problem]:
    def problem(title: str, cause: str, fix: str, features: Iterable[str] = (), **more: object) -> Problem:
        queries = [_query(status, name, links) for name in features][:QUERIES]
        return Problem(title, cause, fix, [status.watch.name], queries, **more)  # type: ignore[arg-type]

    causes, features = dict(status.problems), list(status.watch.features)
    if "query" in causes:  # which stalls scoring and fitting too
        title, fix = _QUERY_FAULTS[status.query_fault]
        at_fault = [name for name in features if name == status.failing_feature] or features
        yield problem(title, causes["query"], fix, at_fault if title != UNAVAILABLE else ())
        causes = {stage: cause for stage, cause in causes.items() if stage == "save"}
    for stage, cause in causes.items():
        yield problem(_STAGE_FAULTS[stage][0], cause, _STAGE_FAULTS[stage][1])
    if status.state == "starting":
        fix = "If it lasts, run the query in Prometheus to see how long it takes, and give oddmeter more CPU."
        is_stalled = _has_lasted(status, steps=3, seconds=180)
        yield problem(STARTING, "The first tick has not finished.", fix, features, is_fault=is_stalled)
    if status.state == "no_data":
        fix = "Run it in Prometheus, and check its metric's name and its labels."
        yield problem(_EMPTY, "Its result is empty, or only NaN.", fix, features)
    elif status.absent_features and status.latest:
        cause = (
            f"No data from the query for {', '.join(status.absent_features)}. The other features are scored."
        )
        yield problem(
            "A query of a join returns nothing", cause, "Run it in Prometheus.", status.absent_features
        )
    if count := status.series["blind"]:
        fix = "Look for a restart of Prometheus. Scoring goes on by itself once the query has passed the gap."
        yield problem(_BLIND, "The query of {count} reads from the gap.", fix, series_count=count)
    if count := status.series["refused"]:
        fix = "Aggregate the query, give the watch partitions, or raise max_series."
        yield problem(_REFUSED, "There is no room for {count}.", fix, series_count=count)
    if status.is_refitting:
        cause = "It is from another version. No new alarm is raised until that is done."
        yield problem(REFITTING, cause, "Wait for the fit.", is_fault=False)
    elif (
        status.state == "training" and "train" not in causes and _has_lasted(status, steps=720, seconds=3600)
    ):
        cause = "No series lives long enough to be learnt, so only gross faults are caught."
        fix = "Aggregate short-lived labels such as pod away, and check history and Prometheus's retention."
        yield problem("No model could be learnt", cause, fix, features)
    elif status.state == "training" and "train" not in causes:
        cause = "Until the first fit is done, series are scored with caution from their recent points."
        yield problem(UNTRAINED, cause, "Wait for the fit. A series needs 180 points.", is_fault=False)
    if latest := status.latest:
        if len(rows := np.flatnonzero(latest.absent[:, -1])):
            cause = "There is no point now for {count} that had been scored."
            fix = (
                "Check their targets. If silence means zero, set missing: zero. Others go after forget_after."
            )
            series = list(map(listing_of(status).row, rows[:NAMED].tolist()))
            yield problem(_VANISHED, cause, fix, series=series, series_count=len(rows), is_fault=False)
        if latest.advice:
            yield problem("A setting could be better", latest.advice, "Edit the watch.", is_fault=False)


def _has_lasted(status: WatchStatus, steps: int, seconds: int) -> bool:
    """Whether its state has. The figures are those of the alert for that state."""
    return time.time() - (status.state_since or status.started) > steps * status.watch.step + seconds


def _query(status: WatchStatus, feature: str, links: Links) -> Query:
    watch = status.watch
    query = status.sent.get(feature) or promql.fill_intervals(watch.features[feature], watch.step)
    if len(query) > LONGEST_QUERY:
        return Query(feature, shortened(query, LONGEST_QUERY), None)
    return Query(feature, query, links.to_query(query))


def _row(status: WatchStatus, shard: int, links: Links) -> WatchRow:
    is_unfit = "train" in status.problems and status.state in ("training", "scoring")
    anomalous = int(np.count_nonzero(status.latest.scores.score[:, -1] > 1)) if status.latest else 0
    return WatchRow(
        status.watch.name,
        status.partition,
        shard,
        "fit_failing" if is_unfit else status.state,
        {**status.series, "anomalous": anomalous},
        status.last_success,
        status.trained_at,
        [_query(status, name, links) for name in status.watch.features],
    )
