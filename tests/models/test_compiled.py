"""The cache of compiled kernels outlives an upgrade: on the image's volume, or where pip left it."""

import shutil
import subprocess
import sys

from tests.support.locations import ROOT

KERNEL = """
from oddmeter_models.base.compiled import kernel
from oddmeter_models.elsewhere import FACTOR

@kernel
def scaled(value):
    return FACTOR * value

print(scaled(1), len(scaled.stats.cache_hits))
"""


def test_a_kernel_is_compiled_again_only_after_a_change_even_in_another_file(tmp_path):
    package = tmp_path / "oddmeter_models"
    shutil.copytree(ROOT / "models/oddmeter_models", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "scaling.py").write_text(KERNEL)

    def run(factor):
        (package / "elsewhere.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "-m", "oddmeter_models.scaling"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    assert [run(2), run(2), run(3)] == ["2 0", "2 1", "3 0"]
