"""The HTML page: one file that holds its data, its style and Plotly, and may fetch nothing."""

from collections.abc import Sequence
from typing import Any

from endcap import __version__, jobs
from endcap.report import charts
from endcap.report.formats import DAY, MONEY, money_style
from endcap.report.parts import Chart, Field, Grid
from endcap.report.published import Published, side_by_side
from endcap.report.sections import section

PROBLEMS = 20
_PROBLEM_FIELDS = (Field("subject", "About"), Field("cause", "Problem"))


def page(runs: Sequence[Published], demo_note: str | None) -> bytes:
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from plotly.offline import get_plotlyjs

    templates = Environment(
        loader=PackageLoader("endcap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters["day"] = DAY
    templates.tests |= {"chart": lambda part: isinstance(part, Chart), "grid": lambda part: isinstance(part, Grid)}
    text = templates.get_template("page.html").render(
        sections=side_by_side(lambda run: _section(run, demo=bool(demo_note)), runs),
        missing=[name for name in jobs.NAMES if name not in runs[0].run_ids],
        as_of=max(run.as_of for run in runs),
        demo_note=demo_note,
        money=MONEY,
        money_style=money_style,
        version=__version__,
        plotly=get_plotlyjs(),
        look=charts.TEMPLATE,
    )
    return text.encode()


def _section(run: Published, *, demo: bool) -> dict[str, Any]:
    parts = section(run)
    return {
        "run": run,
        "title": parts.TITLE,
        "question": jobs.job(run.job).question,
        "simulated": demo and parts.SIMULATED_IN_DEMO,
        "task": parts.task(run),
        "accuracy": parts.accuracy(run),
        "panels": parts.panels(run),
        "problems": run.top("{problems}", "subject, cause", PROBLEMS, _PROBLEM_FIELDS),
    }
