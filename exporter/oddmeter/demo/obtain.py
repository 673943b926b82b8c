"""Finds a Prometheus to run, or fetches one into the user's cache. Nothing here needs root."""

import hashlib
import io
import os
import platform
import re
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from oddmeter.demo.debian import Apt, output_of
from oddmeter.errors import OddmeterError
from oddmeter.http import download

OLDEST = (2, 42)  # the alert rules need keep_firing_for
RELEASE = "3.5.0"
RELEASES = "https://github.com/prometheus/prometheus/releases/download"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_BY_HAND = "put Prometheus on PATH yourself (https://prometheus.io/download/), and run the demo again"


def prometheus_command(say: Callable[[str], None]) -> list[str]:
    found = shutil.which("prometheus")
    if found and _is_recent(output_of(found, "--version")):
        return [found]
    home = Path.home() / (os.environ.get("XDG_CACHE_HOME") or ".cache") / "oddmeter/prometheus"
    if not home.exists():
        say(f"No recent Prometheus is on PATH; fetching one into {home}")
        try:
            _fetch(home)
        except (OSError, OddmeterError) as error:
            raise OddmeterError(f"cannot fetch Prometheus: {error}\nOr {_BY_HAND}.") from None
    assets = home / "usr/share/prometheus/web"  # only Debian's build keeps its pages apart
    return [str(home / "usr/bin/prometheus"), *([f"--web.local-assets={assets}/"] if assets.exists() else [])]


def _fetch(home: Path) -> None:
    """`home` appears only once it is complete."""
    home.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        root = Path(scratch, "root")
        if not (shutil.which("apt-get") and _unpack_debian(root, Path(scratch))):
            _unpack_release(root)
        root.rename(home)


def _unpack_debian(root: Path, state: Path) -> bool:
    """Whether apt has a recent one."""
    apt = Apt(state, self_contained=True)  # its pages link to its dependencies
    if is_recent := _is_recent(apt.version("prometheus")):
        apt.unpack(root, "prometheus")
    return is_recent


def _unpack_release(root: Path) -> None:
    machine = _ARCHITECTURES.get(platform.machine(), platform.machine())
    name, folder = f"prometheus-{RELEASE}.{platform.system().lower()}-{machine}", f"{RELEASES}/v{RELEASE}"
    archive, sums = download(f"{folder}/{name}.tar.gz"), download(f"{folder}/sha256sums.txt")
    if f"{hashlib.sha256(archive).hexdigest()}  {name}.tar.gz".encode() not in sums.splitlines():
        raise OddmeterError(f"{name}.tar.gz does not match its published checksum; try again")
    program = root / "usr/bin/prometheus"
    program.parent.mkdir(parents=True)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        member = files.extractfile(f"{name}/prometheus")
        program.write_bytes(member.read() if member else b"")
    program.chmod(0o755)


def _is_recent(text: str) -> bool:
    version = re.match(r"[^\n]*?(\d+)\.(\d+)\.\d", text)
    return version is not None and (int(version[1]), int(version[2])) >= OLDEST
