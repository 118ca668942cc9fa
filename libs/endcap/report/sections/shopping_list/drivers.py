"""What drives a purchase, in each category and in all."""

from endcap.report.features import drivers, list_feature
from endcap.report.parts import Choice, PagePanel
from endcap.report.rows import MOST_BACKGROUND, Rows, Subject
from endcap.report.sections.shopping_list.repurchase import SUBJECTS

DRIVERS = 8
"""So many features are shown for a category."""


def driver_panel() -> PagePanel:
    """For the chosen category, or for all: the features that move the chance of a purchase most."""
    rows = Rows(
        title="What drives a purchase",
        sql=f"""(
            SELECT d.*, all_expected FROM {{shopping_list_drivers}} d
            LEFT JOIN {SUBJECTS} s ON s.level = d.scope AND s.subject = d.subject
            WHERE (d.scope = 'all' OR s.level = 'category') AND d.rank <= {DRIVERS})""",
        order="scope, round(all_expected, 6) DESC, subject, rank",
        worded=lambda found: found.assign(
            category=found.subject.where(found.scope != "all", None),
            within=found.subject.where(found.scope != "all", "All categories"),
        ),
        whole=Subject("category", ("scope", "subject"), "categories"),
        most=MOST_BACKGROUND,
    )
    bars = drivers(rows, "", list_feature, "The mean effect, as SHAP values in log odds.")
    note = f"The {DRIVERS} facts that move the chance of a purchase most."
    return PagePanel(
        title=rows.title,
        note=note,
        parts=[bars],
        choice=Choice("Category", "within"),
        wide=False,
    )
