"""JSON Lines, and GeoJSON. Every value is read as text, so that the id 007 stays 007 beside the id 8."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from endcap.errors import EndcapError
from endcap.ingest.files import File, reading
from endcap.ingest.readers import grids, workers
from endcap.lake.cells import EXACT_BELOW
from endcap.lake.contract import Table
from endcap.lake.raw import Hints, Raw, bare, positions
from endcap.lake.warehouse import Warehouse

MOST_BYTES = 200 * 2**20
"""A JSON document is parsed whole, on the driver."""

_LINES_AT_ONCE = 50_000
_IN_DEGREES = ("CRS84", "4326", "4269", "4258")
"""WGS 84 under its two names, and NAD83 and ETRS89, which lie within metres of it."""
_NAMES = pa.schema([("name", pa.string())])
"""What the first pass over JSON Lines gives."""
_LONGEST_SYSTEM = 120
"""Characters of a coordinate system's description that a message repeats."""


def json_lines(warehouse: Warehouse, files: Mapping[int, File]) -> Raw:
    """Two passes: one for the header, since any line may bring a new name, and one for the cells."""
    origins = {number: file.label for number, file in files.items()}
    names = workers.streamed(warehouse, files, _names, _NAMES, "JSON Lines")
    header = sorted(row["name"] for row in names.distinct().collect())
    if not header:
        first_file = origins[min(origins)]
        raise EndcapError(f"{first_file} has no line that is one JSON object, in UTF-8, as JSON Lines has.")

    reader = partial(_cells, header)
    schema = grids.schema(len(header))
    frame = workers.streamed(warehouse, files, reader, schema, "JSON Lines")
    return Raw(frame, header, origins, unit="line", written=True)


def _objects(stream: IO[bytes]) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Each line's number and object, or its text if it holds something else."""
    for place, line in enumerate(stream, start=1):
        if not line.strip():
            continue
        try:
            parsed = json.loads(line.decode().removeprefix("\ufeff"))
        except ValueError:  # No JSON, or no UTF-8.
            parsed = None
        if isinstance(parsed, dict):
            yield place, parsed
        else:
            yield place, line.decode(errors="replace")


def _names(number: int, file: File, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """Every name that any object of the file has."""
    names: set[str] = set()
    for _, record in _objects(stream):
        if isinstance(record, dict):
            names.update(record)
    yield pa.record_batch([list(names)], schema=_NAMES)


def _cells(header: Sequence[str], number: int, file: File, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """A line that is no object becomes a flawed row, with its text in the first cell."""
    objects = _objects(stream)
    while some := list(islice(objects, _LINES_AT_ONCE)):
        lines = []
        flaws: list[str | None] = []
        for place, record in some:
            if isinstance(record, str):
                lines.append((place, [record]))
                flaws.append("must be one whole JSON object, in UTF-8")
            else:
                lines.append((place, _texts(record, header)))
                flaws.append(None)
        yield grids.of_lines(number, len(header), lines, flaws)


def geojson(warehouse: Warehouse, number: int, file: File, table: Table, hints: Hints) -> Raw:
    """A row per feature, with its properties as columns. A plain list of objects is read alike."""
    records = [_record(feature, table) for feature in _features(file)]
    all_names = chain.from_iterable(records)
    header = list(dict.fromkeys(all_names))  # Each once, in the order in which they first appear.
    lines = []
    for place, record in enumerate(records, start=1):
        lines.append((place, _texts(record, header)))

    # A feature's own id stands in for a key that no property gives.
    key = table.key[0]
    has_key = key in hints.columns or key in positions(header, table, hints)
    if "id" in header and not has_key:
        header[header.index("id")] = key
    rows = grids.of_lines(number, len(header), lines)
    return Raw(
        frame=grids.uploaded(warehouse, rows),
        header=header,
        origins={number: file.label},
        unit="feature",
        written=True,
    )


def _features(file: File) -> list[dict[str, Any]]:
    """Those of a collection or a list, or the document itself if it is one feature."""
    document = _parsed(file)
    features = document
    system = "CRS84"  # GeoJSON's own, where a file names no coordinate system.
    if isinstance(document, dict):
        features = document.get("features", [document])
        system = json.dumps(document.get("crs") or system)

    are_objects = isinstance(features, list) and all(isinstance(feature, dict) for feature in features)
    if not (features and are_objects):
        raise EndcapError(f"{file.label} holds no features. Export it as a GeoJSON FeatureCollection.")
    if not any(name in system for name in _IN_DEGREES):
        shown = system[:_LONGEST_SYSTEM]
        raise EndcapError(f"{file.label} is not in degrees, but in {shown}. Export it in WGS 84 (EPSG:4326).")
    return features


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
    """A feature's id and properties, and its geometry as the table wants it: whole, or as `lat` and `lon`."""
    is_feature = "properties" in feature or feature.get("type") == "Feature"
    if not is_feature:
        return feature
    record = {}
    if "id" in feature:
        record["id"] = feature["id"]
    record.update(feature.get("properties") or {})

    geometry = feature.get("geometry")
    if "geometry" in table.names:
        record["geometry"] = geometry or None
    elif "lat" in table.names and geometry:
        # The geometry overrules properties such as Latitude.
        record = {name: value for name, value in record.items() if bare(name) not in ("lat", "lon")}
        record.update(_position(geometry))
    return record


def _position(geometry: dict[str, Any]) -> dict[str, Any]:
    """A point's `lon` and `lat`. Any other shape goes on as its name, which is reported as no number."""
    shape = geometry.get("type")
    if shape != "Point":
        return {"lon": shape, "lat": shape}
    coordinates = geometry.get("coordinates") or ()  # A third one is the height.
    return dict(zip(("lon", "lat"), coordinates, strict=False))


def _texts(record: Mapping[str, Any], header: Sequence[str]) -> list[str]:
    return [_text(record.get(name)) for name in header]


def _text(value: Any) -> str:
    """A JSON value as a cell. An object or a list stays JSON."""
    if isinstance(value, str):
        return grids.composed(value)
    if value is None:
        return ""
    is_whole = isinstance(value, float) and value.is_integer()
    if is_whole and abs(value) < EXACT_BELOW["double"]:  # GIS tools keep ids as reals.
        value = int(value)
    if type(value) in (int, float):  # Not true and false, which Python counts among the integers.
        return repr(value).replace("nan", "")
    return json.dumps(value, separators=(",", ":"))
