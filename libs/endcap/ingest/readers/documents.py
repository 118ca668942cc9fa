"""JSON Lines, and GeoJSON. Every value is read as text, so that the id 007 stays 007 beside the id 8."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from endcap.errors import EndcapError
from endcap.ingest.files import File, reading
from endcap.ingest.readers import grids, workers
from endcap.lake.contract import Table
from endcap.lake.raw import Hints, Raw, bare, positions
from endcap.lake.warehouse import Warehouse

MOST_BYTES = 200 * 2**20
"""A JSON document is parsed whole, on the driver."""

_LINES_AT_ONCE = 50_000
_NAMES = pa.schema([("name", pa.string())])


def json_lines(warehouse: Warehouse, files: Mapping[int, File]) -> Raw:
    origins = {number: file.label for number, file in files.items()}
    names = workers.streamed(warehouse, files, _names, _NAMES, "JSON Lines").distinct()
    header = sorted(row[0] for row in names.collect())
    if not header:
        raise EndcapError(f"{origins[min(origins)]} has no line that is one JSON object, in UTF-8, as JSON Lines has.")
    frame = workers.streamed(warehouse, files, partial(_cells, header), grids.schema(len(header)), "JSON Lines")
    return Raw(frame, header, origins, unit="line", written=True)


def _objects(stream: IO[bytes]) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Each line's number and object, or its text if it holds something else."""
    for place, line in enumerate(stream, 1):
        if line.strip():
            try:
                parsed = json.loads(line.decode().removeprefix("\ufeff"))
            except ValueError:
                parsed = None
            yield place, parsed if isinstance(parsed, dict) else line.decode(errors="replace")


def _names(number: int, file: File, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    names = {name for _, record in _objects(stream) if isinstance(record, dict) for name in record}
    yield pa.record_batch([list(names)], schema=_NAMES)


def _cells(header: Sequence[str], number: int, file: File, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    objects = _objects(stream)
    while some := list(islice(objects, _LINES_AT_ONCE)):
        lines = [
            (place, [record] if isinstance(record, str) else [_text(record.get(name)) for name in header])
            for place, record in some
        ]
        flaws = ["must be one whole JSON object, in UTF-8" if isinstance(record, str) else None for _, record in some]
        yield grids.of_lines(number, len(header), lines, flaws)


def geojson(warehouse: Warehouse, number: int, file: File, table: Table, hints: Hints) -> Raw:
    """A row per feature, with its properties as columns. A plain list of objects is read alike."""
    document = _parsed(file)
    features = document.get("features", [document]) if isinstance(document, dict) else document
    if not (isinstance(features, list) and features and all(isinstance(feature, dict) for feature in features)):
        raise EndcapError(f"{file.label} holds no features. Export it as a GeoJSON FeatureCollection.")
    system = json.dumps(document.get("crs") or "CRS84") if isinstance(document, dict) else "CRS84"
    if not any(name in system for name in ("CRS84", "4326", "4269", "4258")):  # NAD83 and ETRS89 lie within metres.
        raise EndcapError(f"{file.label} is not in degrees, but in {system[:120]}. Export it in WGS 84 (EPSG:4326).")
    records = [_record(feature, table) for feature in features]
    header = list(dict.fromkeys(name for record in records for name in record))
    rows = [(place, [_text(record.get(name)) for name in header]) for place, record in enumerate(records, 1)]
    if "id" in header and table.key[0] not in positions(header, table, hints) and table.key[0] not in hints.columns:
        header[header.index("id")] = table.key[0]
    frame = grids.uploaded(warehouse, len(header), [grids.of_lines(number, len(header), rows)])
    return Raw(frame, header, {number: file.label}, unit="feature", written=True)


def _parsed(file: File) -> Any:
    with reading(file, "JSON"), file.open() as stream:
        content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise EndcapError(f"{file.label} is above {MOST_BYTES >> 20} MB. Split it, or simplify its polygons.")
        try:
            return json.loads(content)
        except json.JSONDecodeError as error:
            cure = " If it has one object a line, name it .jsonl." if error.msg.startswith("Extra data") else ""
            raise EndcapError(f"{file.label} is not valid JSON at line {error.lineno}: {error.msg}.{cure}") from None


def _record(feature: dict[str, Any], table: Table) -> dict[str, Any]:
    if not ("properties" in feature or feature.get("type") == "Feature"):
        return feature
    record = ({"id": feature["id"]} if "id" in feature else {}) | dict(feature.get("properties") or {})
    geometry = feature.get("geometry") or {}
    if "geometry" in table.names:
        return record | {"geometry": geometry or None}
    if "lat" not in table.names or not geometry:
        return record
    shape = geometry.get("type")  # Any but a point goes on as its name, which is reported as no number.
    point = (geometry.get("coordinates") or ()) if shape == "Point" else (shape, shape)
    others = {name: value for name, value in record.items() if bare(name) not in ("lat", "lon")}
    return others | dict(zip(("lon", "lat"), point, strict=False))


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:  # GIS tools keep ids as reals.
        value = int(value)
    if isinstance(value, str):
        return grids.composed(value)
    if type(value) in (int, float):
        return repr(value).replace("nan", "")
    return "" if value is None else json.dumps(value, separators=(",", ":"))
