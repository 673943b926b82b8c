"""The app as one HTML file, with every answer of the API in it. static/offline.js looks them up.

Each is compressed apart, and read only when it is wanted. The first view's come first, so it is drawn while
the rest of a large file still loads.
"""

import base64
import itertools
import sys
import zlib
from collections.abc import Iterator
from html import escape
from typing import BinaryIO

import msgspec

from oddmeter.web import page, shapes
from oddmeter.web.api import Api
from oddmeter.web.packing import pack
from oddmeter.web.record import Record
from oddmeter.web.tuning import Choice, Tuner

MOST_BYTES = 100_000_000  # of points, which a browser still opens at ease; the quietest series go without

Part = tuple[str, bytes]  # a path of the API, and its answer


def write_report(record: Record, file: BinaryIO) -> None:
    modules = {
        f"oddmeter/{name}": f"data:text/javascript;base64,{base64.b64encode(text).decode()}"
        for name, text in page.assets().items()
        if name.endswith(".js")
    }
    modules["oddmeter/source.js"] = modules.pop("oddmeter/offline.js")
    api = Api(record)
    heading = api.overview().heading
    title = f"{heading.subject or heading.origin} · oddmeter {heading.kind}"
    file.write(page.render(title, modules, "data:").encode())
    for path, content in _parts(api):
        start = f'<script type="application/zlib" id="{escape(path)}">'
        file.write(start.encode() + base64.b64encode(content) + b"</script>\n")
    file.write(b"</body></html>\n")


def _parts(api: Api) -> Iterator[Part]:
    yield _part("overview", api.overview())
    cases = sorted(api.index.cases.values(), key=lambda case: not case.pages)
    details = [api.incident(case.incident.id) for case in cases]
    yield _part("incidents", api.incidents(sys.maxsize))
    written: set[str] = set()
    bytes_left = MOST_BYTES

    def points(series: str) -> Iterator[Part]:
        nonlocal bytes_left
        if series not in written and bytes_left > 0:
            written.add(series)
            content = zlib.compress(pack(api.points(series)), zlib.Z_BEST_SPEED)
            bytes_left -= len(content)
            yield f"series/{series}/points", content

    found = api.search("", sys.maxsize)
    for at, detail in enumerate(details):
        yield _part(f"incidents/{detail.incident.id}", detail)
        for member in detail.series:
            yield from points(member.id)
        if not at:
            yield _part("series", found)
    if not details:
        yield _part("series", found)
    if api.past.watches:
        yield _part("tuning", api.tuner.menu())
        for watch in api.past.watches:
            yield _part(f"tuning?watch={watch}", menu := api.tuner.menu(watch))
            yield _part(f"tuning/{watch}", _outcomes(api.tuner, menu))
    for row in found.series:
        yield _part(f"series/{row.id}", api.series(row.id))
        yield from points(row.id)


def _part(path: str, answer: object) -> Part:
    return path, zlib.compress(shapes.encode(answer))


def _outcomes(tuner: Tuner, menu: shapes.TuningMenu) -> dict[str, object]:
    """`index` has a place in `outcomes` for each combination of values, the last one varying fastest."""
    values = {parameter: [option.value for option in each] for parameter, each in menu.options.items()}
    rates = values["pages_per_week"] = values.pop("pages_per_week")
    places: dict[Choice, int] = {}
    outcomes: dict[bytes, int] = {}
    index = []
    for combination in itertools.product(*list(values.values())[:-1]):
        chosen = tuner.choice(menu.watch, dict(zip(values, combination, strict=False)))
        for choice in (chosen._replace(rate=tuner.rate({"pages_per_week": each})) for each in rates):
            if choice not in places:
                places[choice] = outcomes.setdefault(shapes.encode(tuner.outcome(choice)), len(outcomes))
            index.append(places[choice])
    return {"values": values, "index": index, "outcomes": list(map(msgspec.Raw, outcomes))}
