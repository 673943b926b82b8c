"""The app's one HTML page, and the files that it loads."""

import base64
import hashlib
from functools import cache
from html import escape
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec


@cache
def assets() -> dict[str, bytes]:
    own = {each.name: each.read_bytes() for each in files(__package__).joinpath("static").iterdir()}
    # Found without importing the package, which would load IPython.
    folder = Path(str(distribution("uplot-python").locate_file("uplot/static")))
    script, style = ((folder / name).read_bytes() for name in ("uPlot.iife.js", "uPlot.min.css"))
    return own | {"uplot.js": script + b"\nexport default uPlot;\n", "uplot.css": style}


def render(title: str, imports: dict[str, str], scripts_from: str) -> str:
    """`imports` says where each module is. The page stays open at its end, for a report's data to follow."""
    import_map, start = msgspec.json.encode({"imports": imports}).decode(), 'import "oddmeter/main.js";'
    policy = (
        f"default-src 'none'; script-src {scripts_from} {_digest(import_map)} {_digest(start)}; "
        "style-src 'unsafe-inline'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    page, *styles = (assets()[name].decode() for name in ("page.html", "uplot.css", "app.css"))
    parts = {"policy": policy, "style": "".join(styles), "import_map": import_map, "start": start}
    return Template(page).substitute(parts, title=escape(title), licence=_uplot_licence())


def _uplot_licence() -> str:
    """The script's own header has the copyright but not the terms, and a report holds it in base64."""
    header = assets()["uplot.js"].decode().partition("*/")[0]
    return (
        "\n".join(line.strip("/* ") for line in header.splitlines())
        + "\n\n"
        + assets()["uplot-licence.txt"].decode()
    )


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
