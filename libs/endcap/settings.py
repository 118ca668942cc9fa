"""Reading settings: the defaults, then each file, then each single override.

Files and overrides are merged as plain text. Only then does pydantic type and check them, against the classes in
`running/settings.py` and in each job's `settings.py`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from endcap import jobs
from endcap.errors import EndcapError, unknown
from endcap.running.settings import JobSettings, PlatformSettings

Conf = str | PathLike[str] | Iterable[str | PathLike[str]] | None
"""One settings file, several, or none. A later file wins over an earlier one."""
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Settings:
    """All settings of one call, checked."""

    platform: PlatformSettings
    """What all jobs share, such as the engine, the tracking and the user's own input tables."""
    given: Mapping[str, JobSettings]
    """Those of the jobs for which the user has set something, by the job's name."""

    @classmethod
    def load(cls, conf: Conf = None, overrides: Mapping[str, Any] | None = None) -> "Settings":
        """Read, merge and check. `overrides` may be nested, or have dotted names such as `shelf_state.history_days`."""
        groups = _merged_layers(conf, overrides)
        known_groups = [*jobs.NAMES, *PlatformSettings.model_fields]
        unknown_groups = set(groups) - set(known_groups)
        if unknown_groups:
            raise unknown("group of settings", min(unknown_groups), known_groups)

        # A heading with nothing below it reads as None.
        groups = {name: values for name, values in groups.items() if values is not None}
        given = {}
        for job in jobs.NAMES:
            if job in groups:
                given[job] = _checked(jobs.job(job).settings, groups.pop(job), job)
        platform = _checked(PlatformSettings, groups)
        return cls(platform, given)

    def of(self, job: str) -> JobSettings:
        """A job's settings: those given, or else its defaults."""
        return self.given.get(job) or jobs.job(job).settings()


def parse_override(text: str) -> tuple[str, Any]:
    """The name and the value in `job.key=value`. The value is written as in a settings file."""
    name, equals, value = text.partition("=")
    if not equals:
        raise EndcapError(f"--set {name} has no value. Write it as --set job.key=value.")
    return name.strip(), _yaml(value, f"--set {name}")


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text for its setting to type: YAML would read the id 007 as 7, and Norway's NO as false."""

    def construct_scalar(self, node: Any) -> Any:
        """Text, or None for YAML's ways of writing nothing. In quotes, those are text too."""
        is_quoted = node.style is not None
        if not is_quoted and node.value in ("", "~", "null"):
            return None
        return node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """Refuse a key that stands twice. YAML would keep the last, and drop the other's settings without a word."""
        names = [key.value for key, _ in node.value]
        twice = [name for name in names if names.count(name) > 1]
        if twice:
            raise yaml.MarkedYAMLError(problem=f"{twice[0]} stands twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


def _yaml(source: str | bytes, origin: str) -> Any:
    """The parsed text. `origin` names the file or the option in an error."""
    try:
        return yaml.load(source, _TextLoader)
    except yaml.MarkedYAMLError as error:
        # Its own message would quote the line, and a line may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        text = source if isinstance(source, str) else source.decode(errors="replace")
        has_odd_spaces = "\t" in text or "\u00a0" in text
        hint = " Use plain spaces: the text has tabs or no-break spaces." if has_odd_spaces else ""
        raise EndcapError(f"{origin} is not valid YAML at line {line}: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise EndcapError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None


def _merged_layers(conf: Conf, overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    """The files and then the overrides as one nested mapping, by group of settings. Nothing is checked yet."""
    files = [conf] if isinstance(conf, str | PathLike) else list(conf or ())
    layers = [_read(Path(file)) for file in files]
    layers.append(overrides or {})

    groups: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            groups = _merged(groups, _nested(str(name), value))
    return groups


def _read(file: Path) -> Mapping[str, Any]:
    """A settings file's groups, by name. An empty file has none."""
    if not file.is_file():
        raise EndcapError(f"There is no settings file {file}.")
    values = _yaml(file.read_bytes(), str(file)) or {}
    if not isinstance(values, dict):
        raise EndcapError(f"{file} must hold groups of settings, such as `shelf_state:` with its keys indented below.")
    return values


def _nested(dotted_name: str, value: Any) -> Any:
    """`a.b` and 1 as {"a": {"b": 1}}. Spark's own property names hold dots, so nothing is split after `spark.conf`."""
    most_splits = 2 if dotted_name.startswith("spark.conf.") else -1
    for key in reversed(dotted_name.split(".", most_splits)):
        value = {key: value}
    return value


def _merged(base: Any, over: Any) -> Any:
    """Groups are merged key by key, at every depth. Anything else, a list too, is replaced."""
    if not (isinstance(base, Mapping) and isinstance(over, Mapping)):
        return over
    merged = dict(base)
    for key, value in over.items():
        merged[key] = _merged(base.get(key), value)
    return merged


def _checked(model: type[Model], values: Any, *prefix: str) -> Model:
    """The group of settings, or an error that names all of its faults at once. `prefix` is the group's own name."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        sentences = [_refusal(fault, model, prefix) for fault in error.errors()]
        raise EndcapError("\n".join(sentences)) from None


def _refusal(fault: Mapping[str, Any], model: type[BaseModel], prefix: tuple[str, ...]) -> str:
    """One of pydantic's faults as a sentence, with the setting's name as the user writes it."""
    path = (*prefix, *fault["loc"])
    name = ".".join(map(str, path))
    if fault["type"] == "extra_forbidden":
        known = _names(model, *prefix)
        return str(unknown("setting", name, known))

    is_whole_group = isinstance(fault["input"], Mapping)
    shown_value = "" if is_whole_group else f"={fault['input']}"
    if fault["type"].startswith("date_"):
        cause = "write a day as 2025-10-15"
    else:
        cause = fault["msg"].removeprefix("Value error, ")
    return f"The setting {name}{shown_value} is refused: {cause}."


def _names(model: type[BaseModel], *prefix: str) -> list[str]:
    """The dotted names of all settings in a group."""
    names = []
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            names += _names(type(field.default), *prefix, name)
        else:
            names.append(".".join((*prefix, name)))
    return names
