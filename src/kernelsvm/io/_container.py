"""The layout of a model file: a version line, a line of JSON, the bytes of the arrays, and a checksum."""

import math
import re
from typing import IO, Any

import numpy as np

from kernelsvm._types import Array

MAGIC = b"kernelsvm model "
VERSION = 1
CHECKSUM_BYTES = 4
LAST_CODE_POINT = 0x10FFFF

# Only little-endian numbers, text and times are stored. None of them holds a pointer or depends on the processor.
STORED_TYPE = r"\|b1|\|[iu]1|<[iuf][248]|(<U|\|S)[1-9]\d{0,7}|<[mM]8\[\d{0,9}[a-zA-Z]{1,2}\]"


def write_container(stream: IO[bytes], model: Any, arrays: list[Array]) -> None:
    """Write the JSON value `model`, and the arrays to which it refers by number."""
    import json
    import zlib

    arrays = [array.astype(array.dtype.newbyteorder("<"), order="C", copy=False) for array in arrays]
    table = [{"dtype": _stored_type(array.dtype.str).str, "shape": array.shape} for array in arrays]
    header = json.dumps({"arrays": table, "model": model}, allow_nan=False)
    checksum = 0
    for part in b"%s%d\n%s\n" % (MAGIC, VERSION, header.encode()), *(array.tobytes() for array in arrays):
        stream.write(part)
        checksum = zlib.crc32(part, checksum)
    stream.write(checksum.to_bytes(CHECKSUM_BYTES, "little"))


def read_container(stream: IO[bytes]) -> tuple[Any, list[Array]]:
    """Return what `write_container` was given. Memory depends on the bytes that are there, not on the header."""
    import json
    import zlib

    opening = stream.readline(2 * len(MAGIC))
    if not (match := re.fullmatch(MAGIC + rb"([1-9]\d*)\r?\n", opening)):
        hint = "; load_libsvm_model reads LIBSVM's" if opening.startswith(b"svm_type") else ""
        raise ValueError(f"not a kernelsvm model file{hint}")
    if int(match[1]) > VERSION:
        raise ValueError(f"the format is version {int(match[1])}, but this release reads {VERSION}; upgrade kernelsvm")
    line, body = stream.readline(), memoryview(stream.read())
    body, checksum = body[:-CHECKSUM_BYTES], body[-CHECKSUM_BYTES:]
    if zlib.crc32(body, zlib.crc32(opening + line)).to_bytes(CHECKSUM_BYTES, "little") != checksum:
        raise ValueError("the file is truncated or damaged: its checksum does not match")
    header = json.loads(line)
    if header.keys() != {"arrays", "model"}:
        raise ValueError("the header must hold just 'arrays' and 'model'")
    arrays = []
    for entry in header["arrays"]:
        dtype, shape = _stored_type(entry["dtype"]), checked_shape(entry["shape"])
        n_bytes = dtype.itemsize * math.prod(shape)
        if n_bytes > len(body):
            raise ValueError(f"an array of shape {shape} needs {n_bytes:,} bytes, but {len(body):,} are left")
        part, body = body[:n_bytes], body[n_bytes:]
        if dtype.kind == "U" and np.frombuffer(part, "<u4").max(initial=0) > LAST_CODE_POINT:
            raise ValueError("an array of text is not Unicode")
        arrays.append(np.frombuffer(part, dtype).reshape(shape).astype(dtype.newbyteorder("=").str))
    if len(body):
        raise ValueError(f"{len(body):,} bytes belong to no array")
    return header["model"], arrays


def checked_shape(sizes: Any) -> tuple[int, ...]:
    """Return a JSON list of sizes as a shape."""
    if not (type(sizes) is list and len(sizes) <= 32 and all(type(n) is int and 0 <= n < 2**63 for n in sizes)):
        raise ValueError("a shape must be a short list of sizes")
    return tuple(sizes)


def _stored_type(code: str) -> np.dtype:
    if not re.fullmatch(STORED_TYPE, code):
        raise ValueError(f"a model file cannot hold arrays of type {code[:40]!r}")
    return np.dtype(code)
