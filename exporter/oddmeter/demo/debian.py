"""Unpacks Debian packages into a folder. Installing them would take root, and start system services.

It needs only the standard library, so that scripts/install-tools can run it: debian.py STATE ROOT PACKAGE...
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


class Apt:
    """Keeps its lists and downloads in `state`. Every failure is an OSError.

    A package comes with the dependencies that the system lacks, or with all of them if `self_contained`.
    """

    def __init__(self, state: Path, self_contained: bool = False) -> None:
        self._state = state
        for folder in ("lists/partial", "archives/partial"):
            (state / folder).mkdir(parents=True, exist_ok=True)
        self._options = [
            f"-oDir::State::Lists={state / 'lists'}",
            f"-oDir::Cache={state}",
            "-oDebug::NoLocking=1",
            "-oAPT::Sandbox::User=root",  # apt's own user cannot enter our folder
            *([f"-oDir::State::Status={os.devnull}"] if self_contained else []),
        ]
        with suppress(OSError):  # one broken source fails the update, though the others were read
            output_of("apt-get", *self._options, "update")

    def version(self, package: str) -> str:
        policy = output_of("apt-cache", *self._options, "policy", package)
        return policy.partition("Candidate:")[2].partition("\n")[0].strip()

    def unpack(self, root: Path, *packages: str) -> None:
        flags = ["--yes", "--reinstall", "--download-only", "--no-install-recommends"]
        output_of("apt-get", *self._options, "install", *flags, *packages)
        for archive in self._state.glob("archives/*.deb"):
            output_of("dpkg", "--extract", str(archive), str(root))
            archive.unlink()


def output_of(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    if result.returncode:
        raise OSError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout + result.stderr


if __name__ == "__main__":
    Apt(Path(sys.argv[1])).unpack(Path(sys.argv[2]), *sys.argv[3:])
