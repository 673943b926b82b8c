"""Hashes that are stored, or that decide where things are stored, so none may ever change."""

import msgspec
import xxhash

from oddmeter_models.base.block import Arrays

_canonical = msgspec.json.Encoder(order="sorted").encode


def hash_text(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def hash_data(data: object) -> int:
    """Of anything that JSON can hold, whatever the order of its keys."""
    return xxhash.xxh3_64_intdigest(_canonical(data))


def checksum(arrays: Arrays) -> str:
    digest = xxhash.xxh3_64()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view("u1").data)
    return digest.hexdigest()
