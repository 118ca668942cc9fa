"""Reports on shelves: what more of them would be worth, and whose to trust."""

from endcap.report.formats import COUNT, SHARE
from endcap.report.parts import SERIES, Field, Grid, Mark, PagePanel, Plot
from endcap.report.published import Published
from endcap.report.rows import MOST_BACKGROUND, Rows


def report_value_panel(run: Published) -> PagePanel:
    """The share of the doubt that reports would remove, against their coverage. Each reliability has a line.

    The job measures doubt in bits, as entropy.
    """

    def named(reliability: float) -> str:
        return f"{reliability:.0%} right"

    rows = Rows(
        title="What reports are worth",
        sql="(SELECT *, bits_removed / nullif(bits_before, 0) AS removed FROM {shelf_report_value} v)",
        order="reliability DESC, coverage",
        worded=lambda found: found.assign(right=found.reliability.map(named)),
    )
    levels = run.query("SELECT DISTINCT reliability FROM {shelf_report_value} v ORDER BY reliability DESC").reliability
    plot = Plot(
        rows=rows,
        title="Doubt removed",
        x=Field("coverage", "Shelves that get a report each day", SHARE),
        y=SHARE,
        marks=[Mark("line", "removed", "Doubt removed")],
        split_by="right",
        colours=dict(zip(map(named, levels), SERIES, strict=False)),
    )
    note = "How much of the doubt about unclear shelves more reports would remove, by how often they are right."
    return PagePanel("What reports are worth", note, [plot], wide=False)


def source_panel() -> PagePanel:
    """How reliable each source of reports was assumed to be, and was found to be."""
    sources = "(SELECT * FROM {shelf_sources} s WHERE kind = 'source' AND measure = 'reliability')"
    fields = [
        Field("name", "Source"),
        Field("observations", "Reports", COUNT),
        Field("prior", "Assumed right", SHARE),
        Field("learned", "Found right", SHARE),
    ]
    grid = Grid(
        Rows(
            title="Sources of reports",
            sql=sources,
            order="observations DESC, name",
            most=MOST_BACKGROUND,
        ),
        fields,
    )
    note = "How often each source's reports agree with all the other evidence, in the sample that was learned from."
    return PagePanel("Whose reports to trust", note, [grid], wide=False)
