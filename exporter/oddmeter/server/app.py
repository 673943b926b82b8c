"""The routes. All of them only read."""

import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from flask import Flask, Response, request

from oddmeter.server.access import Authenticator, under_prefix
from oddmeter.server.pages import Served, pages_of
from oddmeter.sinks.exposition import Exposition
from oddmeter.sinks.health import render_alerts, render_health
from oddmeter.sinks.labels import published_name
from oddmeter.status import Status

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_PARTS = {"health", "scores", "alerts"}


def create_app(status: Callable[[], Status], record: Served | None = None) -> Flask:
    """Without a record, there is no web app."""
    app = Flask(__name__, static_folder=None)
    if record:
        app.register_blueprint(pages_of(record))
        app.before_request(Authenticator(lambda: record.web).check)
        app.wsgi_app = under_prefix(app.wsgi_app, lambda: record.web)  # type: ignore[method-assign, assignment]
    exposition = Exposition()

    @app.get("/metrics")
    def metrics() -> Response:
        parts = set(request.args.getlist("collect")) or _PARTS
        if not parts <= _PARTS:
            return _plain("collect must be health, scores or alerts", 400)
        blank = frozenset(request.args.getlist("blank"))
        if any(published_name(name) != name for name in blank):
            return _plain("blank must name a label that oddmeter does not use itself, such as instance", 400)
        current = status()
        text = chain(
            [render_health(current, time.time())] if "health" in parts else [],
            [render_alerts(current, blank)] if parts & {"scores", "alerts"} else [],
            exposition.render(current.watches, blank) if "scores" in parts else [],
        )
        if request.accept_encodings["gzip"]:
            return Response(_gzipped(text), content_type=_METRICS_TYPE, headers={"Content-Encoding": "gzip"})
        return Response(text, content_type=_METRICS_TYPE)

    @app.get("/-/healthy")
    def healthy() -> Response:
        return _plain("Healthy") if status().healthy else _plain("The scheduler is stuck", 503)

    @app.get("/-/ready")
    def ready() -> Response:
        current = status()
        if not current.healthy:
            return healthy()
        return _plain("Ready") if current.ready else _plain("Starting", 503)

    @app.get("/-/shard/<path:part>")
    def shard(part: str) -> Response:
        incidents = status().incidents
        if not (body := incidents and incidents.answer(part)):
            return _plain("No such part, or the pager of this shard is failing", 503)
        return Response(body, mimetype="application/json")

    return app


def _plain(text: str, status: int = 200) -> Response:
    return Response(text + "\n", status, mimetype="text/plain")


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The fastest level already shrinks scores sixfold."""
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=16 + zlib.MAX_WBITS)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()
