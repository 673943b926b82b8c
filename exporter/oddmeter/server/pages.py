"""The routes of the web app and of its API. A browser names series and incidents, and never a query."""

import gzip
import threading
from collections.abc import Callable
from functools import cache
from typing import Protocol

import msgspec
from flask import Blueprint, Response, abort, request

from oddmeter.config.schema import Web
from oddmeter.errors import OddmeterError
from oddmeter.hashing import hash_text
from oddmeter.web import page
from oddmeter.web.api import Api
from oddmeter.web.priority import give_way
from oddmeter.web.record import LATEST_TIME, MOST_ROWS, BadRequest, NotFound, Record
from oddmeter.web.shapes import encode

# Further requests are turned away, so that probes and scrapes always find a thread. Plots are counted apart,
# since they may wait for a Prometheus that hangs, and Health must then still answer.
AT_ONCE = PLOTS_AT_ONCE = 12
LONGEST_SEARCH = 2000  # characters

_STATUSES = {NotFound: 404, BadRequest: 400}


class Served(Record, Protocol):
    @property
    def web(self) -> Web: ...

    def answer(self, question: str) -> bytes:
        """For another shard."""


def pages_of(record: Served) -> Blueprint:
    routes, lock = Blueprint("pages", __name__), threading.Lock()
    answers, plots = threading.Semaphore(AT_ONCE), threading.Semaphore(PLOTS_AT_ONCE)
    apis: list[Api] = []

    def api() -> Api:
        past = record.past()
        with lock:
            if not apis or apis[0].past is not past:
                apis[:] = [Api(record, *apis)]
            return apis[0]

    def respond(work: Callable[[], bytes]) -> Response:
        slots = plots if request.path.endswith("/points") else answers
        if not slots.acquire(blocking=False):
            return _error("oddmeter is busy with other pages", 503)
        try:
            give_way()
            return _json(work())
        except OddmeterError as error:
            return _error(str(error), _STATUSES.get(type(error), 503))
        finally:
            give_way()
            slots.release()

    def route(rule: str, answer: Callable[..., object]) -> None:
        def view(**path: str) -> Response:
            return respond(lambda: encode(answer(**path)))

        routes.add_url_rule(f"/api/v1/{rule}", rule, view)

    def incidents() -> object:
        return api().incidents(_limit(), "paged" in request.args, set(request.args.getlist("id")))

    def search() -> object:
        if len(text := request.args.get("q", "")) > LONGEST_SEARCH:
            raise BadRequest(f"q may have up to {LONGEST_SEARCH} characters")
        return api().search(text, _limit())

    def points(name: str) -> object:
        start, end = (_number(each, LATEST_TIME) for each in ("start", "end"))
        return api().points(name, start, end, "bare" in request.args)

    def outcome(watch: str) -> object:
        tuner = api().tuner
        return tuner.outcome(tuner.choice(watch, request.args))

    route("overview", lambda: api().overview())
    route("incidents", incidents)
    route("incidents/<name>", lambda name: api().incident(name))
    route("series", search)
    route("series/<name>", lambda name: api().series(name))
    route("series/<name>/points", points)
    route("tuning", lambda: api().tuner.menu(request.args.get("watch"), request.args))
    route("tuning/<watch>", outcome)
    route("health", record.health)

    @routes.get("/-/shard/view")
    @routes.get("/-/shard/points")
    def for_another_shard() -> Response:
        try:
            return respond(lambda: record.answer(request.args.get("question", "")))
        except msgspec.DecodeError:
            return _error("this version of oddmeter does not know the question", 400)

    @routes.get("/")
    def app() -> Response:
        folder = f"./static/{_edition()}/"
        html = page.render("oddmeter", {"oddmeter/": folder}, "'self'")
        # Otherwise each level of imports would wait for the one before.
        modules = (name for name in page.assets() if name.endswith(".js"))
        html += "".join(f'<link rel="modulepreload" href="{folder}{name}">\n' for name in modules)
        return Response(html + "</body></html>\n", headers={"Cache-Control": "no-store"})

    @routes.get("/static/<edition>/<name>.js")
    def script(edition: str, name: str) -> Response:
        if f"{name}.js" not in page.assets():
            abort(404)
        life = "private, max-age=31536000, immutable" if edition == _edition() else "no-store"
        return _response(page.assets()[f"{name}.js"], "text/javascript", life, _compressed_once)

    return routes


@cache
def _edition() -> str:
    """In the address of each script, so that a browser may keep it for good."""
    return f"{hash_text(b''.join(text for _, text in sorted(page.assets().items())).decode()):016x}"


def _number(name: str, most: int) -> int | None:
    if not (text := request.args.get(name)):
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= len(str(most)) and int(text) <= most):
        raise BadRequest(f"{name} must be a whole number, up to {most}")
    return int(text)


def _limit() -> int:
    return _number("limit", MOST_ROWS) or 50


def _compressed(body: bytes) -> bytes:
    return gzip.compress(body, compresslevel=1)


_compressed_once = cache(_compressed)


def _response(body: bytes, mimetype: str, life: str, compress: Callable[[bytes], bytes]) -> Response:
    headers = {"Cache-Control": life, "Vary": "Accept-Encoding", "X-Content-Type-Options": "nosniff"}
    if request.accept_encodings["gzip"]:
        body, headers["Content-Encoding"] = compress(body), "gzip"
    return Response(body, mimetype=mimetype, headers=headers)


def _json(body: bytes) -> Response:
    return _response(body, "application/json", "no-store", _compressed)


def _error(message: str, status: int) -> Response:
    return Response(encode({"error": message}), status, mimetype="application/json")
