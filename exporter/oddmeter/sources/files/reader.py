"""From a file to a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import charset_normalizer
import numpy as np

from oddmeter.errors import OddmeterError
from oddmeter.frame import Frame, Labels, key_of
from oddmeter.sources.files.csv_table import read_csv
from oddmeter.sources.files.grid import on_grid
from oddmeter.sources.files.headings import NAME, format_heading, marks_incidents
from oddmeter.sources.files.json_table import is_json, read_reply
from oddmeter.sources.files.table import Hints, Table
from oddmeter.sources.join import Join
from oddmeter_models.base.block import Block, Mask, locate

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Grafana and spreadsheets save
SAMPLE_BYTES = 2**20  # looked at to tell the encoding


@dataclass(frozen=True)
class Contents:
    frame: Frame
    features: list[str]  # the metric names that were joined; empty without a join
    notes: list[str]


def read_file(
    path: Path, hints: Hints, step: int | None = None, join_on: Sequence[str] | None = None
) -> Contents:
    """Without `step`, it is that of the rows. An empty `join_on` joins on all labels but the name."""
    notes: list[str] = []
    try:
        text = _text(path)
        table = read_reply(text, notes) if is_json(text[:SAMPLE_BYTES]) else read_csv(text, hints, notes)
        del text  # it is as large as the grid
        return _arrange(table, step, join_on, notes)
    except OSError as error:
        raise OddmeterError(f"{path}: cannot read it: {error.strerror}") from None
    except UnicodeError:
        raise OddmeterError(f"{path}: not a text file in UTF-8 or UTF-16; save it as 'CSV UTF-8'") from None
    except OddmeterError as error:
        raise OddmeterError(f"{path}: {error}") from None


def _text(path: Path) -> bytes:
    """In UTF-8, with \\n for line ends."""
    content = Path(path).read_bytes()
    start = content[: content.rfind(b"\n", 0, SAMPLE_BYTES)] if len(content) > SAMPLE_BYTES else content
    if not content.isascii() or b"\0" in start:
        guess = charset_normalizer.from_bytes(start, cp_isolation=ENCODINGS).best()
        encoding = guess.encoding if guess and guess.encoding != "utf_8" else "utf_8_sig"
        content = content.decode(encoding).encode()
    if not content or content.isspace():
        raise OddmeterError("the file is empty")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _arrange(table: Table, step: int | None, join_on: Sequence[str] | None, notes: list[str]) -> Contents:
    labels = table.labels
    marks = np.array(list(map(marks_incidents, labels)), bool)
    if marks.all() or not any(column.is_finite().any() for column in table.values):
        raise OddmeterError(" ".join(["no column holds a series of numbers.", *notes]))
    keys = np.fromiter(map(key_of, labels), np.uint64)
    if len(repeats := np.flatnonzero(locate(keys, keys) != np.arange(len(keys)))):
        heading = format_heading(labels[repeats[0]])
        raise OddmeterError(f"two columns are headed {heading}; give each its own name or labels")
    values, start, step = on_grid(table, step, notes)
    columns = Frame(Block(keys, values[:, None], start, step), labels)
    frame = _taking(columns, ~marks) if marks.any() else columns
    features = {} if join_on is None else _by_name(frame)
    if join_on is not None:
        frame = Join(join_on)(features)
        if join_on and not any(frame.labels):
            raise OddmeterError(f"no column has the label {join_on[0]} to join on; check --join-on")
    if marks.any():
        incidents = _incidents(frame.labels, _taking(columns, marks))
        frame = replace(frame, block=replace(frame.block, incidents=incidents))
    return Contents(frame, list(features), notes)


def _taking(frame: Frame, wanted: Mask) -> Frame:
    return frame.take(np.flatnonzero(wanted))


def _by_name(frame: Frame) -> dict[str, Frame]:
    """Sorted, so that the order of the columns changes no score."""
    names = np.array([labels.get(NAME, "") for labels in frame.labels], object)
    if not names.all():
        heading = format_heading(frame.labels[int(names.argmin())])
        raise OddmeterError(f"{heading} has no metric name, which a join needs to tell features apart")
    return {name: _taking(frame, names == name) for name in sorted(set(names))}


def _incidents(entities: Sequence[Labels], marks: Frame) -> Mask:
    """[entity, time]. A column `label` marks every entity, and `label{job="a"}` those with that label."""
    incidents = np.zeros((len(entities), marks.block.size), bool)
    for heading, row in zip(marks.labels, marks.block.values[:, 0], strict=True):
        wanted = heading.items() - {(NAME, heading[NAME])}
        matching = np.fromiter((wanted <= labels.items() for labels in entities), bool)
        if not matching.any():
            raise OddmeterError(f"the column {format_heading(heading)} matches no series; check its labels")
        incidents[matching] |= np.nan_to_num(row) != 0
    return incidents
