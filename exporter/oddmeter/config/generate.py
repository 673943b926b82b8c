"""Writes the JSON Schema and the reference tables of the manual. Run it from the root of a checkout."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oddmeter.config.durations import format_duration
from oddmeter.config.schema import Config

SCHEMA = Path("docs/config.schema.json")
MANUAL = Path("docs/configuration.md")
_MARKER = "<!-- `make generate` writes everything below this line. -->\n"

_TABLE_HEAD = "\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|"

_Node = dict[str, Any]
# These models' tables leave out the keys that another table has already listed.
_INHERITED = {"Watch": "Settings", "RemoteWrite": "Prometheus", "Grafana": "Prometheus"}
_TYPE_NAMES = {"string": "text", "boolean": "true or false"}


def generated(root: Path) -> dict[Path, str]:
    schema = json_schema()
    introduction = (root / MANUAL).read_text("utf-8").partition(_MARKER)[0]
    reference = "\n".join(_sections(schema, "Top level", schema["$defs"], set()))
    return {SCHEMA: json.dumps(schema, indent=2) + "\n", MANUAL: introduction + _MARKER + reference + "\n"}


def json_schema() -> _Node:
    schema = Config.model_json_schema()
    for model in [schema, *schema["$defs"].values()]:
        for field in model["properties"].values():
            if field.get("title") == "duration" and "default" in field:
                field["default"] = format_duration(field["default"])
            elif "$ref" in field or field.get("default") in (None, [], {}):
                field.pop("default", None)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "patternProperties": {"^x-": {}},
    }


def _sections(model: _Node, heading: str, models: _Node, written: set[str]) -> Iterator[str]:
    """A table for the model, then one for each model inside it that has none yet."""
    fields = model["properties"]
    inherited = _INHERITED.get(model["title"])
    shared = models[inherited]["properties"] if inherited else {}
    fields = {name: field for name, field in fields.items() if field != shared.get(name)}
    rows = []
    for name, field in fields.items():
        if "const" not in field:
            default = "required" if name in model.get("required", ()) else _default(field)
            meaning = " ".join(field["description"].split())
            rows.append(f"| `{name}` | {_kind(field)} | {default} | {meaning} |")
    yield f"\n### {heading}\n\n{model['description']}" + ("\n".join([_TABLE_HEAD, *rows]) if rows else "")
    for name, field in fields.items():
        for title in _references(field):
            if title not in written:
                written.add(title)
                tag = models[title]["properties"].get("type", {}).get("const")
                yield from _sections(models[title], f"`type: {tag}`" if tag else f"`{name}`", models, written)


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and "$ref" in node:
        yield node["$ref"].rpartition("/")[2]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _references(child)


def _kind(field: _Node) -> str:
    match field:
        case {"title": "duration" | "time" | "share" | "path" | "size" as kind}:
            return str(kind)
        case {"anyOf": [first, *_]}:
            return _kind(first)
        case {"enum": choices}:
            return ", ".join(f"`{choice}`" for choice in choices)
        case {"items": {"$ref": _} | {"type": "string", "minLength": _}}:
            return "list"
        case {"items": item}:
            return f"any of {_kind(item)}"
        case {"$ref": _} | {"type": "object"}:
            return "mapping"
        case {"minimum": least, "maximum": most}:
            return f"{least:,} to {most:,}"
    return str(_TYPE_NAMES.get(field["type"], field["type"]))


def _default(field: _Node) -> str:
    if "default" not in field:
        return ""
    if isinstance(default := field["default"], list):
        return f"`[{', '.join(default)}]`"
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


if __name__ == "__main__":
    for path, text in generated(Path()).items():
        path.write_text(text, "utf-8")
