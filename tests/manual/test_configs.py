"""The manual's configs load, and the generated reference is current."""

import json
import re

import jsonschema
import pytest
import yaml

from oddmeter.config.generate import MANUAL, SCHEMA, generated
from oddmeter.config.load import parse_config
from tests.support.locations import ROOT
from tests.support.manual import PAGES, blocks

# A page may show just the part of a file that it is about.
_REST = {"prometheus": "prometheus: {url: 'http://p'}\n", "watches": "watches: [{name: w, query: up}]\n"}


def shown_configs():
    for page in PAGES:
        for number, text in enumerate(blocks(page, "ya?ml"), 1):
            keys = set(re.findall(r"(?m)^(\w+):", text))
            if keys & {"prometheus", "watches", "defaults"}:
                text += "".join(line for key, line in _REST.items() if key not in keys)
                yield pytest.param(text, id=f"{page}-{number}")


def schema_errors(text):
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / SCHEMA).read_text()))
    validator.check_schema(validator.schema)
    as_json = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.message for error in validator.iter_errors(as_json)]


@pytest.mark.parametrize("text", list(shown_configs()))
def test_a_config_in_the_manual_loads_and_fits_the_schema(text):
    assert parse_config(text.encode(), ROOT / "oddmeter.yml").watches
    assert schema_errors(text) == []


@pytest.mark.parametrize(
    ("setting", "fits"),
    [
        ("detectors: [donut, {type: rrcf, trees: 50}]", True),
        ("detectors: rrcf", True),
        ("detectors: [donot]", False),
        ("detectors: [{type: rrcf, tres: 50}]", False),
        ("step: 60", False),
        ("step: soon", False),
        ("stepp: 1m", False),
    ],
)
def test_the_schema_judges_as_oddmeter_does(setting, fits):
    errors = schema_errors("".join(_REST.values()) + f"x-anchors: 1\ndefaults: {{{setting}}}")
    assert (not errors) == fits


def test_the_generated_files_are_current():
    for path, text in generated(ROOT).items():
        assert (ROOT / path).read_text("utf-8") == text, f"{path} is stale; run `make generate`"


def test_the_reference_spells_out_a_default_that_is_a_list():
    assert "| `server_labels` | list | `[cluster, prometheus]` |" in (ROOT / MANUAL).read_text("utf-8")
