"""Validation errors in the words of a config file: where, the cause, and the likely fix.

One slip, such as `{password:abc}` or `{password: a,bc}`, turns a secret into a key, or into part of another
value. So nothing that was typed in or beside an endpoint's section is repeated: only our own keys are.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from oddmeter.config.document import Location
from oddmeter.config.endpoints import Endpoint

# What other tools call our keys.
_SYNONYMS = {
    "expr": "query",
    "interval": "step",
    "remote_timeout": "timeout",
    "http_headers": "headers",
    "bearer_token": "authorization: {credentials: ...}",
    "bearer_token_file": "authorization: {credentials_file: ...}",
}
_SPLIT = "put a space after the colon, or quote a value that holds a comma"
_MAPPING = "must be a mapping of `key: value` lines"
_LIST = "must be a list, such as [a, b], or lines that start with -"
_WHOLE = "must be a whole number, written without separators"
_SIZE = "must be a size, such as 256MiB"
_CAUSES = {
    "model_type": _MAPPING,
    "model_attributes_type": _MAPPING,
    "dict_type": _MAPPING,
    "tuple_type": _LIST,
    "string_type": "must be text; put it in quotes if it starts with { or [",
    "string_too_short": "is empty",
    "bool_parsing": "must be true or false",
    "float_parsing": "must be a number, such as 0.5 or 1e-3",
    "byte_size": _SIZE,
    "byte_size_unit": _SIZE,
    "int_parsing": _WHOLE,
    "int_from_float": _WHOLE,
    "union_tag_not_found": "needs a type, as in {type: rrcf, trees: 50}",
}


class Problem(NamedTuple):
    at: Location
    shown: Location  # the start of `at` that is safe to print
    text: str


def problems(error: ValidationError, model: type[BaseModel]) -> Iterator[Problem]:
    found = [each for each in error.errors() if each["type"] != "default_factory_not_called"]
    keys_meant = {
        (*each["loc"][:-1], _closest(str(each["loc"][-1]), _keys(model, each["loc"][:-1])))
        for each in found
        if each["type"] == "extra_forbidden"
    }
    for each in found:
        if each["loc"] not in keys_meant or each["type"] != "missing":
            yield _problem(each, model)


def spell(at: Location) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in at).lstrip(".")


def _problem(error: ErrorDetails, model: type[BaseModel]) -> Problem:
    at, given, context = error["loc"], error["input"], error.get("ctx", {})
    private = _is_private(model, at)
    match error["type"]:
        case "extra_forbidden":
            private = private or given is None or not re.fullmatch(r"[\w.-]+", str(at[-1]))
            keys = _keys(model, at[:-1])
            split = private and given is None
            text = f"unknown key; {f'{_SPLIT}; {_choose(keys)}' if split else _suggest(str(at[-1]), keys)}"
        case "missing":
            text = "is required; add it"
        case _ if given is None:
            split = private and _own_keys(model, at) != at
            text = f"has no value; {_SPLIT if split else 'give it one, or remove the key'}"
        case "value_error":
            text = str(context["error"])
        case "literal_error":
            text = _unknown_choice(str(given), context["expected"])
        case "union_tag_invalid":
            text = _unknown_choice(context["tag"], context["expected_tags"])
        case kind:
            text = _CAUSES.get(kind) or error["msg"].replace("Input should", "must")
    if private:
        for quoted in (repr(str(given)), repr(str(given).strip())):
            text = text.replace(f"value {quoted}", "value").replace(quoted, "this")
    at = (*at, *context.get("at", ()))
    return Problem(_as_written(at), _as_written(_own_keys(model, at) if private else at), text)


def _as_written(at: Location) -> Location:
    """pydantic adds steps that the file lacks: a detector's type, and a mark for a mapping's key."""
    if "detectors" in at[:-2]:
        tag = at.index("detectors") + 2
        at = at[:tag] + at[tag + 1 :]
    return tuple(part for part in at if part != "[key]")


def _unknown_choice(given: str, expected: str) -> str:
    choices = re.findall("'(.+?)'", expected)
    return f"unknown value {given!r}; {_suggest(given, choices)}"


def _suggest(given: str, known: list[str]) -> str:
    close = _closest(given, known)
    return f"did you mean `{close}`?" if close else _choose(known)


def _choose(known: list[str]) -> str:
    return f"choose from {', '.join(known)}"


def _closest(given: str, known: list[str]) -> str | None:
    synonym = _SYNONYMS.get(given, "")
    if synonym.partition(":")[0] in known:
        return synonym
    return next(iter(get_close_matches(given.lower().strip(), known, n=1, cutoff=0.7)), None)


def _is_private(model: type[BaseModel], at: Location) -> bool:
    """Whether a location is in an endpoint's section, or is an unknown key next to one."""
    named = model.model_fields.get(str(at[0])) if at else None
    fields = [named] if named else model.model_fields.values()
    models = [model, *(each for field in fields for each in _models_in(field.annotation))]
    return any(issubclass(each, Endpoint) for each in models)


def _own_keys(model: type[BaseModel], at: Location) -> Location:
    """A location up to its first key that the schema does not name."""
    for depth, part in enumerate(at):
        if isinstance(part, str) and part not in _keys(model, at[:depth]):
            return at[:depth]
    return at


def _keys(model: type[BaseModel], at: Location) -> list[str]:
    """The keys that the schema names in the mapping at a location."""
    models = [model]
    for part in at:
        if isinstance(part, str) and len(models) > 1:
            models = [each for each in models if each.model_fields["type"].default == part]
        elif isinstance(part, str):
            models = list(_models_in(models[0].model_fields[part].annotation))
    if len(models) > 1:
        return [each.model_fields["type"].default for each in models]
    return [field.alias or name for each in models for name, field in each.model_fields.items()]


def _models_in(annotation: Any) -> Iterable[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
