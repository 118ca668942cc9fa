"""A dataclass of arrays as bytes, and back. The bytes are an Arrow stream, so loading them runs no code."""

import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

Packed = TypeVar("Packed")
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def pack(whole: Any) -> bytes:
    """One row, with a column for each array or number. A column's name is its path, and its metadata its shape."""
    columns = []
    schema = []
    for path, value in _leaves(whole, ""):
        if isinstance(value, pa.Array):
            flat = value
            shape = [len(value)]
        else:
            flat = pa.array(np.ravel(value))
            shape = list(np.shape(value))
        one_list = pa.ListArray.from_arrays([0, len(flat)], flat)
        columns.append(one_list)
        schema.append(pa.field(path, one_list.type, metadata={"shape": json.dumps(shape)}))
    row = pa.record_batch(columns, schema=pa.schema(schema))

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, row.schema, options=_COMPRESSED) as stream:
        stream.write(row)
    return sink.getvalue().to_pybytes()


def unpack(kind: type[Packed], packed: bytes) -> Packed:
    """The dataclass of this kind, from the bytes that `pack` made of one."""
    row = pa.ipc.open_stream(packed).read_next_batch()
    return _build(kind, "", row)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each array or number within the value, with its path, such as /model/weights."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _leaves(part, f"{path}/{name}")
    else:
        yield path, value


def _build(kind: Any, path: str, row: pa.RecordBatch) -> Any:
    """What was packed under this path. The type hints say what to make of each column."""
    if isinstance(kind, type) and is_dataclass(kind):
        values = {}
        for name, hint in get_type_hints(kind).items():
            values[name] = _build(hint, f"{path}/{name}", row)
        return kind(**values)

    if get_origin(kind) is dict:  # Its values are arrays, and its keys are the ends of their paths.
        prefix = f"{path}/"
        inside = [name for name in row.schema.names if name.startswith(prefix)]
        return {name.removeprefix(prefix): _build(np.ndarray, name, row) for name in inside}

    flat = row[path].values
    if kind is pa.Array:
        return flat
    shape = json.loads(row.schema.field(path).metadata[b"shape"])
    # Writable, since numba would compile its loops again for arrays that are not.
    array = flat.to_numpy(zero_copy_only=False, writable=True).reshape(shape)
    return array if kind is np.ndarray else array.tolist()  # Without axes, that gives a plain number.
