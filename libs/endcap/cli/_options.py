"""What the commands' options share."""

import argparse
from collections.abc import Callable
from typing import Any

NewCommand = Callable[[str, str], argparse.ArgumentParser]
"""Makes a command from its name and summary, with the options that all commands have."""


class NamedValues(argparse.Action):
    """Gathers a repeated NAME=VALUE. A value that comes alone gets the empty name."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, option: str | None = None) -> None:
        name, value = text.split("=", 1) if "=" in text else ("", text)
        so_far = getattr(namespace, self.dest)
        # A new mapping, since the first is the option's default, which every parse shares.
        setattr(namespace, self.dest, {**so_far, name.strip(): value})
