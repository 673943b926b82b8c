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
from oddmeter.web.packing import pack
from oddmeter.web.record import Record
from oddmeter.web.site import Site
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
    site = Site(record)
    heading = site.overview().heading
    title = f"{heading.subject or heading.origin} · oddmeter {heading.kind}"
    file.write(page.render(title, modules, "data:").encode())
    for path, content in _parts(site):
        start = f'<script type="application/zlib" id="{escape(path)}">'
        file.write(start.encode() + base64.b64encode(content) + b"</script>\n")
    file.write(b"</body></html>\n")


def _parts(site: Site) -> Iterator[Part]:
    yield _part("overview", site.overview())
    cases = sorted(site.book.cases.values(), key=lambda case: not case.pages)
    details = [site.incident(case.incident.id) for case in cases]
    yield _part("incidents", site.incidents(sys.maxsize))
    written: set[str] = set()
    room = MOST_BYTES

    def points(series: str) -> Iterator[Part]:
        nonlocal room
        if series not in written and room > 0:
            written.add(series)
            content = zlib.compress(pack(site.points(series)), zlib.Z_BEST_SPEED)
            room -= len(content)
            yield f"series/{series}/points", content

    found = site.search("", sys.maxsize)
    for at, detail in enumerate(details):
        yield _part(f"incidents/{detail.incident.id}", detail)
        for member in detail.series:
            yield from points(member.id)
        if not at:
            yield _part("series", found)
    if not details:
        yield _part("series", found)
    if site.past.watches:
        yield _part("tuning", site.tuner.menu())
        for watch in site.past.watches:
            yield _part(f"tuning?watch={watch}", menu := site.tuner.menu(watch))
            yield _part(f"tuning/{watch}", _outcomes(site.tuner, menu))
    for row in found.series:
        yield _part(f"series/{row.id}", site.series(row.id))
        yield from points(row.id)


def _part(path: str, answer: object) -> Part:
    return path, zlib.compress(shapes.encode(answer))


def _outcomes(tuner: Tuner, menu: shapes.TuningMenu) -> dict[str, object]:
    """`index` has a place in `outcomes` for each combination of values, the last one varying fastest."""
    values = {knob: [option.value for option in each] for knob, each in menu.options.items()}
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
