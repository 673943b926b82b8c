"""A file as people save it reads like the clean one, or is refused with its cause."""

import csv
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from oddmeter.errors import OddmeterError
from oddmeter.sources.files.reader import read_file
from oddmeter.sources.files.table import Hints

START, STEP = 1_772_402_400, 600  # two hours before 2026-03-02, so that the rows span two days
TIMES = START + STEP * np.arange(80)
VALUES = np.array([1200.25 + 7 * np.arange(80), np.arange(80) / 8 - 3])
VALUES[1, 5] = np.nan
HEADER = ["timestamp", 'rps{job="api",zone="a"}', "größe"]
LABELS = [{"__name__": "rps", "job": "api", "zone": "a"}, {"__name__": "größe"}]


def rows(time=str, number=repr, gap=""):
    cells = [[gap if np.isnan(value) else number(value) for value in row] for row in VALUES.T.tolist()]
    return [[time(at), *row] for at, row in zip(TIMES.tolist(), cells, strict=True)]


def text(body=None, header=HEADER, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows([header, *(body or rows())])
    return out.getvalue()


def dated(pattern, zone=UTC):
    return lambda time: datetime.fromtimestamp(time, zone).strftime(pattern)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def read(tmp_path):
    def read(content, step=None, join_on=None, **hints):
        path = tmp_path / "in.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path, Hints(**hints), step, join_on)

    return read


SAME = {
    "clean": text(),
    "byte-order mark": text().encode("utf-8-sig"),
    "Windows code page": text().encode("cp1252"),
    "CRLF": text(lineterminator="\r\n"),
    "CR": text(lineterminator="\r"),
    "no final line end": text().rstrip(),
    "heading typed without quotes": text().replace(
        '"rps{job=""api"",zone=""a""}"', 'rps{job="api", zone="a"}'
    ),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "spaces after commas": text([[at, *(f" {cell} " for cell in row)] for at, *row in rows()]),
    "Grafana, raw": text(rows(lambda time: time * 1000, gap="undefined"), ["Time", *HEADER[1:]]),
    "Grafana, formatted": text(rows(dated("%Y-%m-%d %H:%M:%S"), "{} req/s".format)),
    "Grafana, Excel header": ("sep=,\r\n" + text(lineterminator="\r\n")).encode("utf-8-sig"),
    "Grafana, Excel mode": text(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "decimal commas": text(rows(number=lambda value: repr(value).replace(".", ",")), delimiter=";"),
    "thousands points": text(rows(dated("%d.%m.%Y %H:%M"), german), delimiter=";"),
    "decimal commas, quoted": text(rows(number=german)),
    "thousands commas": text(rows(number="{:,}".format)),
    "thousands spaces": text(rows(number=lambda value: german(value).replace(".", "\xa0")), delimiter=";"),
    "exponents": text(rows(number="{:E}".format)),
    "typographic minus": text().replace(",-", ",\N{MINUS SIGN}"),
    "spreadsheet errors": text(rows(gap="#DIV/0!")),
    "infinity": text(rows(gap="+Inf")),
    "title": "Traffic report,,\n,,\nDate,2026-03-03\n# Exported by me\n" + text(),
    "units row": text([["UTC", "req/s", "-"], *rows()]),
    "empty rows": text([*rows()[:9], [], ["", "", ""], ["  "], *rows()[9:], [], ["", "", ""]]),
    "total row": text([*rows(), ["Total", "5", "6"]]),
    "remarks": text([[*row, "checked"] for row in rows()], [*HEADER, "Remarks"]),
    "trailing separator": text([[*row, ""] for row in rows()], [*HEADER, ""]),
    "row numbers": text([[at, *row] for at, row in enumerate(rows())], ["", *HEADER]),
    "time last": text([[*row[1:], row[0]] for row in rows()], [*HEADER[1:], "TIME"]),
    "time in another language": text(rows(dated("%d.%m.%y %H:%M")), ["Zeit", *HEADER[1:]]),
    "date and time apart": text(
        [[*at.split(), *row] for at, *row in rows(dated("%Y-%m-%d %H:%M"))], ["Date", "Time", *HEADER[1:]]
    ),
    "ISO": text(rows(dated("%Y-%m-%dT%H:%M:%S.000Z"))),
    "ISO with offsets": text(rows(lambda time: datetime.fromtimestamp(time, ZoneInfo("America/St_Johns")))),
    "American": text(rows(dated("%m/%d/%Y, %I:%M:%S %p")), delimiter=";"),
    "day first": text(rows(dated("%d/%m/%Y %H:%M"))),
    "month names": text(rows(dated("%a, %d %b %Y %H:%M:%S GMT"))),
    "month name first": text(rows(dated("%B %d, %Y %H:%M"))),
    "Go's times": text(rows(dated("%Y-%m-%d %H:%M:%S +0000 UTC"))),
    "GMT and an offset": text(rows(dated("%a %b %d %Y %H:%M:%S GMT%z", ZoneInfo("Europe/Berlin")))),
    "no clock at midnight": text(rows(lambda time: dated("%Y-%m-%d %H:%M")(time).removesuffix(" 00:00"))),
    "midnight as 24:00": text(rows(dated("%FT%H:%MZ"))).replace("03-02T00:00", "03-01T24:00"),
    "a title with a date, and an unknown heading": "Date,2026-03-03\n" + text(header=["Zeit", *HEADER[1:]]),
    "a comment among the rows": text([*rows()[:9], ["# restarted"], *rows()[9:]]),
    "serial days": text(rows(lambda time: f"{time / 86400 + 25569:.6f}")),
    "nanoseconds": text(rows(lambda time: time * 10**9)),
    "newest first": text(rows()[::-1]),
    "shuffled and repeated": text([*rows()[1::2], *rows()[::2], *rows()[10:30]]),
    "uneven spacing": text(rows(lambda time: time + time * 7 % 41 - 20)),
    "a row for each series": text([each for at, a, b in rows() for each in ([at, a, ""], [at, "", b])]),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_reads_like_the_clean_file(read, content):
    frame = read(content).frame
    assert (frame.labels, frame.block.start, frame.block.step) == (LABELS, START, STEP)
    np.testing.assert_array_equal(frame.block.values[:, 0], VALUES)


def with_line(number, line, content=SAME["clean"]):
    lines = content.split("\n")
    return "\n".join([*lines[: number - 1], line, *lines[number:]])


REFUSED = {
    "empty": ("\n", "the file is empty"),
    "header alone": ("time,a\n", "found no rows of data"),
    "no time": ("a,bytes\n1,2000000000\n2,2000000060\n", "Expected a time column"),
    "workbook": (b"PK\x03\x04" + bytes(range(256)), "save it as 'CSV UTF-8'"),
    "word": (with_line(4, f"{TIMES[2]},1,about 5"), "line 4, column 'größe': 'about 5' is not a number"),
    "typo": (with_line(4, f"{TIMES[2]},12O,1"), "line 4.*'12O' is not in the unit of line 2"),
    "two units": (f"time,a\n{START},5 ms\n{START + 60},5 MB\n", "line 3.*'5 MB'.*switch off 'Formatted"),
    "two marks": (with_line(4, f'{TIMES[2]},1,"2,5"'), "line 4.*'2,5'.*decimal point. Check --decimal"),
    "unquoted comma": (with_line(4, f"{TIMES[2]},1,2,5"), "line 4 has more cells than the header"),
    "stray quote": (with_line(4, f'{TIMES[2]},"1,2'), 'line 4: a " is out of place'),
    "bad time": (with_line(4, "soon,1,2"), "line 4: 'soon' is not a time"),
    "bad first time": (with_line(2, "soon,1,2"), "line 2: 'soon' is not a time"),
    "no time in a row": (with_line(4, ",1,2"), "line 4: '' is not a time"),
    "no such day": (with_line(4, "2026-02-30T00:00Z,1,2", SAME["ISO"]), "line 4: '2026-02-30T00:00Z'"),
    "some offsets": (with_line(4, "2026-03-02 00:00,1,2", SAME["ISO"]), "line 4.*both state an offset"),
    "two time units": (with_line(4, f"{TIMES[2]}000,1,2"), "line 4.*unit of the others"),
    "far time": (with_line(4, "1172402400,1,2"), r"widest gap is from 2007-.*\(line 4\)"),
    "contradiction": (with_line(4, f"{START},1,2"), "lines 2 and 4 give rps.* two values, 1200.25 and 1"),
    "same heading": (text(header=["time", "a", "a"]), "two columns are headed a"),
    "only text": (f"time,a\n{START},up\n{START + 60},down\n", "no column holds a series"),
    "one row": (f"time,a\n{START},1\n", "only one point in time"),
    "labels as words": (f"time,a,label\n{START},1,bad\n{START + 60},1,\n", "'label': 'bad' is not a number"),
    "label for nothing": (text(header=["time", "a", 'label{x="1"}']), "matches no series"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_is_refused_with_the_cause(read, content, message):
    with pytest.raises(OddmeterError, match=f"in.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["950 ms", "1.20 s", "2 mins", "250 µs", "0"], [0.95, 1.2, 120, 250e-6, 0]),
        (["512 B", "1.50 KiB", "2 GiB"], [512, 1536, 2**31]),
        (["900 kB/s", "1.2 MB/s"], [9e5, 1.2e6]),
        (["950", "1.25 K", "3 Mil"], [950, 1250, 3e6]),
        (["950 req/s", "1.25K req/s", "2B req/s"], [950, 1250, 2e9]),
        (["$950", "-$1.5K"], [950, -1500]),
        (["12.5%", "99%", "NaN"], [12.5, 99, np.nan]),
        (["21.5 °C", "-3 °C"], [21.5, -3]),
        (["TRUE", "false"], [1, 0]),
    ],
)
def test_units_are_brought_to_one_scale(read, cells, numbers):
    content = text([[time, cell] for time, cell in zip(TIMES, cells, strict=False)], ["Time", "a"])
    np.testing.assert_allclose(read(content).frame.block.values[0, 0], numbers)


def test_an_ambiguous_decimal_mark_must_be_stated(read):
    content = f"time;a\n{START};12\n{START + 60};1.234\n"
    with pytest.raises(OddmeterError, match=r"line 3, column 'a': '1\.234'.*--decimal point or"):
        read(content)
    assert read(content, decimal="point").frame.block.values[0, 0, 1] == 1.234
    assert read(content, decimal="comma").frame.block.values[0, 0, 1] == 1234


def test_an_ambiguous_date_must_be_stated(read):
    content = "time,a\n01/02/2026 00:00,1\n01/02/2026 00:01,2\n"
    with pytest.raises(OddmeterError, match=r"line 2: '01/02/2026 00:00'.*--date-order dmy or"):
        read(content)
    assert read(content, date_order="dmy").frame.block.start == datetime(2026, 2, 1, tzinfo=UTC).timestamp()
    assert read(content, date_order="mdy").frame.block.start == datetime(2026, 1, 2, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("direction", [1, -1])
def test_local_times_cross_the_hour_that_autumn_repeats(read, direction):
    start = int(datetime(2026, 10, 24, 22, tzinfo=UTC).timestamp())
    local = dated("%Y-%m-%d %H:%M:%S", ZoneInfo("Europe/Berlin"))
    content = text([[local(start + 600 * at), at] for at in range(36)][::direction], ["Time", "a"])
    block = read(content, timezone="Europe/Berlin").frame.block
    assert (block.start, block.values[0, 0].tolist()) == (start, list(range(36)))
    with pytest.raises(OddmeterError, match="If the clocks went back then, pass --timezone"):
        read(content)


def test_what_was_assumed_or_left_out_is_noted(read):
    assert read(SAME["clean"]).notes == []
    assert "month first" in read(SAME["American"]).notes[0]
    assert "read as UTC" in read(SAME["Grafana, formatted"]).notes[0]
    assert "Line 82 'Total'" in read(SAME["total row"]).notes[0]
    assert "'Remarks' was left out" in read(SAME["remarks"]).notes[0]
    assert "10m grid" in read(SAME["uneven spacing"]).notes[0]


def test_missing_rows_and_an_unaligned_start_keep_their_times(read):
    kept = [0, 1, 3, 6, 8, 10, 11, 15]
    block = read(text([[START + 30 + 60 * at, at] for at in kept], ["time", "a"])).frame.block
    assert (block.start, block.step) == (START + 30, 60)
    assert np.flatnonzero(~np.isnan(block.values[0, 0])).tolist() == kept


def test_a_longer_step_takes_the_nearest_row(read):
    block = read(text(), step=3 * STEP).frame.block
    np.testing.assert_array_equal(block.values[0, 0, :27], VALUES[0, ::3])


def test_a_step_finer_than_the_rows_is_pointed_out(read):
    assert "most points at a step of 10s are missing" in " ".join(read(text(), step=10).notes)


def test_a_late_surprise_in_a_column_of_plain_numbers(read):
    assert np.isnan(read(with_line(77, f"{TIMES[75]},1,n/a")).frame.block.values[1, 0, 75])
    with pytest.raises(OddmeterError, match="line 77, column 'größe': 'x'"):
        read(with_line(77, f"{TIMES[75]},1,x"))


@pytest.mark.parametrize("time", ["Time", "Zeit"])
@pytest.mark.parametrize(
    "heading", ["prod-web-1", "CPU core 0", "may-10-2024", "2026-03-02", "200", "10.0.0.1"]
)
def test_a_heading_may_look_like_anything(read, time, heading):
    frame = read(text(header=[time, heading, "b"])).frame
    assert frame.labels == [{"__name__": heading}, {"__name__": "b"}]
    np.testing.assert_array_equal(frame.block.values[:, 0], VALUES)


@pytest.mark.parametrize(("title", "line_end"), [("", "\n"), ("Traffic report,,\n", "\n"), ("", ",\n")])
def test_without_a_header_columns_are_named_by_number(read, title, line_end):
    contents = read(title + text(lineterminator=line_end).partition("\n")[2])
    assert contents.frame.labels == [{"__name__": "column_2"}, {"__name__": "column_3"}]
    assert "no header" in contents.notes[0]
    np.testing.assert_array_equal(contents.frame.block.values[:, 0], VALUES)
