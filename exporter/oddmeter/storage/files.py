"""The stored format: groups of named arrays in a safetensors file, with a version and a checksum."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from oddmeter.errors import OddmeterError
from oddmeter.hashing import checksum
from oddmeter.storage.migrations import STEPS
from oddmeter_models.base.block import Arrays

FORMAT = 1 + len(STEPS)

Groups = dict[str, Arrays]
Fingerprints = str | tuple[str, ...] | None  # that a reader takes: one, any of several, or any at all


class StorageError(OddmeterError):
    pass


class DamagedFileError(StorageError):
    pass


class NewerFormatError(OddmeterError):
    pass


def write(path: Path, groups: Groups, fingerprint: str) -> None:
    """Readers find the old file or the new one, whenever the process dies.

    `fingerprint` stands for the settings that the content is valid under.
    """
    arrays = {
        f"{group}/{name}": np.asarray(array, order="C")
        for group, members in groups.items()
        for name, array in members.items()
    }
    header = {"format": str(FORMAT), "fingerprint": fingerprint, "checksum": checksum(arrays)}
    partial = path.with_name(f".{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            save_file(arrays, partial, header)
            with partial.open("r+b") as file:
                os.fsync(file)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except (OSError, SafetensorError) as error:
        raise StorageError(f"cannot write {path}: {error}") from None


def read(path: Path, fingerprint: Fingerprints) -> Groups | None:
    """The content in today's format. None if there is no such file, or it is for other settings."""
    wanted = (fingerprint,) if isinstance(fingerprint, str) else fingerprint
    try:
        if not path.exists():
            return None
        with safe_open(path, "numpy", backend="pread") as file:
            header = file.metadata()
            if (version := int(header["format"])) > FORMAT:
                raise NewerFormatError(
                    f"{path} is in format {version}, and this oddmeter reads up to format {FORMAT}. "
                    f"Upgrade oddmeter, or move {path.parent} away to start afresh."
                )
            if version < 1:
                raise ValueError(f"there is no format {version}")
            if wanted is not None and header["fingerprint"] not in wanted:
                return None
            arrays = file.get_tensors()
        if header["checksum"] != checksum(arrays):
            raise ValueError("the checksum does not match")
        groups: Groups = {}
        for full_name, array in arrays.items():
            group, _, name = full_name.partition("/")
            groups.setdefault(group, {})[name] = array
        for step in STEPS[version - 1 :]:
            groups = step(groups)
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error}") from None
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged: {error}") from None
    return groups


@contextmanager
def glance(path: Path, *fingerprints: str) -> Iterator[Any]:
    """The open file, to read a few arrays or rows of. Neither its checksum nor a migration applies."""
    try:
        with safe_open(path, "numpy") as file:
            if file.metadata()["fingerprint"] not in fingerprints:
                raise StorageError(f"{path} is for other settings")
            yield file
    except (OSError, SafetensorError) as error:
        raise StorageError(f"cannot read {path}: {error}") from None


def read_rows(path: Path, group: str, name: str, first: int, last: int) -> NDArray[Any]:
    """`array[first:last]`, touching no more of a file that `read` has checked. No migration applies."""
    with safe_open(path, "numpy") as file:
        return np.asarray(file.get_slice(f"{group}/{name}")[first:last])
