"""Reading settings: the defaults, then each file, then each single override."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from endcap import jobs
from endcap.errors import EndcapError, unknown
from endcap.running.settings import JobSettings, PlatformSettings

Conf = str | PathLike[str] | Iterable[str | PathLike[str]] | None
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Settings:
    platform: PlatformSettings
    given: Mapping[str, JobSettings]

    @classmethod
    def load(cls, conf: Conf = None, overrides: Mapping[str, Any] | None = None) -> "Settings":
        """`overrides` may be nested, or have dotted names such as `shelf_state.history_days`."""
        files = [conf] if isinstance(conf, str | PathLike) else list(conf or ())
        layers = [*(_read(Path(file)) for file in files), overrides or {}]
        values: dict[str, Any] = {}
        for name, value in (item for layer in layers for item in layer.items()):
            values = _merged(values, reduce(lambda inner, key: {key: inner}, _path(str(name))[::-1], value))
        sections = [*jobs.NAMES, *PlatformSettings.model_fields]
        if strange := set(values) - set(sections):
            raise unknown("group of settings", min(strange), sections)
        values = {name: value for name, value in values.items() if value is not None}
        given = {n: _checked(jobs.job(n).settings, values.pop(n), n) for n in jobs.NAMES if n in values}
        return cls(_checked(PlatformSettings, values), given)

    def of(self, job: str) -> JobSettings:
        return self.given.get(job) or jobs.job(job).settings()


def parse_override(text: str) -> tuple[str, Any]:
    """`job.key=value`, with the value written as in a settings file."""
    name, equals, value = text.partition("=")
    if not equals:
        raise EndcapError(f"--set {name} has no value. Write it as --set job.key=value.")
    return name.strip(), _yaml(value, f"--set {name}")


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text for its setting to type: YAML would read the id 007 as 7, and Norway's NO as false."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        names = [key.value for key, _ in node.value]
        if twice := [name for name in names if names.count(name) > 1]:
            raise yaml.MarkedYAMLError(problem=f"{twice[0]} stands twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


def _yaml(source: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(source, _TextLoader)
    except yaml.MarkedYAMLError as error:  # Its own message would quote the line, and a line may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        text = source if isinstance(source, str) else source.decode(errors="replace")
        unseen = " Use plain spaces: the text has tabs or no-break spaces." * ("\t" in text or "\u00a0" in text)
        raise EndcapError(f"{origin} is not valid YAML at line {line}: {error.problem}.{unseen}") from None
    except yaml.YAMLError:
        raise EndcapError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None


def _read(file: Path) -> Mapping[str, Any]:
    if not file.is_file():
        raise EndcapError(f"There is no settings file {file}.")
    values = _yaml(file.read_bytes(), str(file)) or {}
    if not isinstance(values, dict):
        raise EndcapError(f"{file} must hold groups of settings, such as `shelf_state:` with its keys indented below.")
    return values


def _path(name: str) -> list[str]:
    """Spark's own property names hold dots, so nothing is split after `spark.conf`."""
    return name.split(".", 2 if name.startswith("spark.conf.") else -1)


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    return {**base, **{key: _merged(base.get(key), value) for key, value in over.items()}}


def _checked(model: type[Model], values: Any, *prefix: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            name = ".".join(map(str, (*prefix, *fault["loc"])))
            if fault["type"] == "extra_forbidden":
                faults.append(str(unknown("setting", name, _names(model, *prefix))))
            else:
                shown = "" if isinstance(fault["input"], Mapping) else f"={fault['input']}"
                cause = "write a day as 2025-10-15" if fault["type"].startswith("date_") else fault["msg"]
                faults.append(f"The setting {name}{shown} is refused: {cause.removeprefix('Value error, ')}.")
        raise EndcapError("\n".join(faults)) from None


def _names(model: type[BaseModel], *prefix: str) -> list[str]:
    """The dotted names of all settings in a group."""
    names = []
    for name, field in model.model_fields.items():
        nested = isinstance(field.default, BaseModel)
        names += _names(type(field.default), *prefix, name) if nested else [".".join((*prefix, name))]
    return names
