"""The accuracy benchmark on its smallest sets, which also keeps the defaults to their targets there."""

import re

from click.testing import CliRunner

from benchmarks.accuracy.__main__ import main
from tests.support.locations import shared


def run(*arguments):
    shared("corpus/kpi.npz")
    return CliRunner().invoke(main, [*arguments, "--jobs", "1"], catch_exceptions=False).output


def test_the_joined_default_beats_a_peer_that_has_the_labels_and_blames_rightly():
    output = run("--set", "asd", "--row", "default", "--row", "z-score")
    ours = float(re.search(r"the default\*\* \| ([\d.]+) \|", output)[1])
    peer, peer_at_best = map(float, re.search(r"z-score.* \| ([\d.]+) \(([\d.]+)\)", output).groups())
    assert peer < peer_at_best < ours / 2
    assert int(re.search(r"(\d+)% of \d+", output)[1]) >= 85


def test_the_default_holds_lasting_faults_and_gets_every_situation_right():
    output = run("--set", "kpi", "--row", "lasting", "--row", "situations", "--seeds", "1")
    (held, false_pages), (peer, _), _ = re.findall(r"kpi \| 1 \| \d+ \| ([\d.]+) \| ([\d.]+)", output)
    assert float(held) >= 0.9 > float(peer)
    assert float(false_pages) <= 0.5
    assert "47 of 47" in output
