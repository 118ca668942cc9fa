"""Entry points for Databricks wheel tasks.

A task is called with no arguments and finds its parameters in `sys.argv` as `--name=value`. It succeeds by returning
and fails by raising; even `SystemExit(0)` would fail it.
"""

import argparse

import endcap


def run_job() -> None:
    """`endcap run`, for the job in the parameter `job`."""
    given = _parameters("job", "warehouse", "conf", "as_of")
    endcap.run(given.pop("job", ""), **given)


def maintain() -> None:
    """`endcap maintain`, which here removes no old answers."""
    endcap.maintain(**_parameters("warehouse", "conf"))


def _parameters(*names: str) -> dict[str, str]:
    """The parameters that have a value. Every parameter of the workflow is pushed down, so others are let pass."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in names:
        parser.add_argument(f"--{name}")
    given, _others = parser.parse_known_args()
    return {name: value for name, value in vars(given).items() if value}
