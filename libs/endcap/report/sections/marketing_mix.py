"""Advertising: each market's returns, response curves, fit and contributions, and the budget."""

import pandas as pd

from endcap.marketing_mix.tables import ONLY_MARKET
from endcap.report import charts
from endcap.report.formats import FINE_SHARE, MONEY
from endcap.report.parts import STEPS, Accuracy, Chart, Field, Grid, Panel, Step, Task, View
from endcap.report.published import Published
from endcap.wording import counted

TITLE, SIMULATED_IN_DEMO = "Advertising", True
MARKETS, CHANNELS, ROWS = 8, len(charts.SERIES), 12
PAST, AHEAD, CONTRIBUTIONS = 180, 90, 730
"""In a market's own periods: days, weeks or months."""

_LARGEST = f"""(
    SELECT market, sum(spend) AS market_spend FROM {{media_channels}} c
    GROUP BY market ORDER BY market_spend DESC, market LIMIT {MARKETS})"""
_SHOWN = f"""(
    SELECT * FROM (
        SELECT c.*, market_spend, row_number() OVER (PARTITION BY c.market ORDER BY spend DESC, channel) AS place
        FROM {{media_channels}} c JOIN {_LARGEST} m ON m.market = c.market WHERE roi IS NOT NULL
    ) c WHERE place <= {CHANNELS})"""
_MOVES = """(
    SELECT *, planned_spend - current_spend AS change, CASE WHEN converged THEN '' ELSE 'rough figures' END AS doubt
    FROM {media_budget} b)"""
_FIELDS = (
    Field("market", "Market", below="doubt"),
    Field("channel", "Channel"),
    Field("current_spend", "Last 365 days", MONEY),
    Field("planned_spend", "Planned", MONEY),
    Field("change", "Change in spend", MONEY),
    Field("gain", "Change in sales", MONEY),
    Field("doubt", "Doubt", on_page=False),
)


def task(run: Published) -> Task:
    total = run.row(f"""
        SELECT sum(gain) AS money, sum(abs(change)) AS moved, count(DISTINCT market) AS markets,
            count(DISTINCT CASE WHEN NOT converged THEN market END) AS rough FROM {_MOVES} b""")
    if not total.markets or total.moved < 1:
        return Task("Leave the advertising budget as it is" if total.markets else "No budget could be planned")
    best = f"""(
        SELECT b.* FROM (
            SELECT market FROM {{media_budget}} b GROUP BY market ORDER BY max(market_gain) DESC, market LIMIT {STEPS}
        ) m JOIN {_MOVES} b ON b.market = m.market)"""
    moves = run.query(f"SELECT * FROM {best} b ORDER BY market_gain DESC, market, change DESC, channel")
    steps = [_shift(market, rows) for market, rows in moves.groupby("market", sort=False)]
    meaning = "is the change in a year's sales that the planned budget is expected to bring"
    meaning += f". The figures of {counted(total.rough, 'market')} are rough" if total.rough else ""
    return Task(f"Shift the advertising budget in {counted(total.markets, 'market')}", total.money, meaning, steps)


def accuracy(run: Published) -> Accuracy:
    ours, baseline = (run.metric(scope, "holdout_error") for scope in ("model", "without_media"))
    measure = "Error in forecasting sales that the model did not see (RMSE over mean sales)"
    return Accuracy(measure, ours, baseline, "Without advertising", FINE_SHARE)


def panels(run: Published) -> list[Panel]:
    note = "The split that is expected to sell most in a year, with the largest changes first."
    return [_markets(run), Panel.of("The budget", note, _budget(run, ROWS))]


def sheets(run: Published, limit: int) -> dict[str, Grid]:
    return {"Advertising budget": _budget(run, limit)}


def _market(name: str) -> str:
    return "All markets" if name == ONLY_MARKET else name


def _shift(market: str, moves: pd.DataFrame) -> Step:
    """A market's largest rise and largest cut."""
    rise, cut = moves.iloc[0], moves.iloc[-1]
    changes = [f"{MONEY(rise.change)} more on {rise.channel}"] if rise.change >= 1 else []
    changes += [f"{MONEY(-cut.change)} less on {cut.channel}"] if cut.change <= -1 else []
    what = f"Spend {', and '.join(changes)}" if changes else "Change nothing"
    others = " · with smaller changes" if len(moves) > len(changes) > 0 else ""
    return Step(what, _market(market) + others, rise.market_gain)


def _budget(run: Published, limit: int) -> Grid:
    return run.top(_MOVES, "abs(change) DESC, market, channel", limit, _FIELDS)


def _markets(run: Published) -> Panel:
    def of_shown(table: str) -> str:
        return f"SELECT t.* FROM {table} t JOIN {_SHOWN} s ON s.market = t.market AND s.channel = t.channel"

    channels = run.query(f"SELECT * FROM {_SHOWN} s ORDER BY market_spend DESC, market, place")
    curves = run.query(f"{of_shown('{media_curves}')} ORDER BY t.spend")
    budget = run.query(f"{of_shown('{media_budget}')} ORDER BY t.channel")
    added = run.query(f"""
        SELECT * FROM (
            SELECT *, row_number() OVER (PARTITION BY market, channel ORDER BY date DESC) AS back
            FROM ({of_shown("{media_contributions}")}) t WHERE date <= as_of
        ) t WHERE back <= {CONTRIBUTIONS}""")
    fit = run.query(f"""
        SELECT * FROM (
            SELECT f.*, row_number() OVER (PARTITION BY f.market, forecast ORDER BY date DESC) AS back,
                row_number() OVER (PARTITION BY f.market, forecast ORDER BY date) AS ahead
            FROM {{media_fit}} f JOIN {_LARGEST} m ON m.market = f.market
        ) f WHERE CASE WHEN forecast THEN ahead <= {AHEAD} ELSE back <= {PAST} END ORDER BY date""")
    views = []
    for market, own in channels.groupby("market", sort=False):
        colours = dict(zip(own.channel, charts.SERIES, strict=False))
        doubt = [] if own.converged.all() else ["The model has not converged here: take these figures as rough."]
        pictures = [
            _returns(own, colours),
            _responses(curves[curves.market == market], budget[budget.market == market], colours),
            _fit(fit[fit.market == market]),
            _contributions(added[added.market == market], colours),
        ]
        views.append(View(_market(market), [*doubt, *pictures]))
    note = f"Up to {MARKETS} markets that spend the most, each with up to {CHANNELS} of its largest channels."
    return Panel("What each channel returns", note, views, "Market")


def _returns(channels: pd.DataFrame, colours: dict[str, str]) -> Chart:
    rows = channels.sort_values("roi", ascending=False, ignore_index=True)
    traces = []
    for n, row in enumerate(rows.itertuples()):
        name, colour = charts.literal(row.channel), colours[row.channel]
        figure = {"mode": "markers+text", "text": f"{row.roi:.2f}{'*' if row.mostly_prior else ''}"}
        look = {"textposition": "top center", "cliponaxis": False, "hoverinfo": "skip"}
        traces.append(charts.line([row.roi_low, row.roi_high], [n, n], name, colour, width=4) | {"hoverinfo": "x+name"})
        traces.append(charts.dots([row.roi], [n], name, colour, size=12) | figure | look)
    names, widest = [charts.literal(channel, 16) for channel in rows.channel], max(rows.roi_high.max(), 1.5)
    layout = {
        "xaxis": charts.axis("Extra sales per 1 spent", range=[-0.04 * widest, 1.05 * widest]),
        "yaxis": {"tickvals": list(rows.index), "ticktext": names, "range": [len(rows) - 0.5, -0.7]},
        "shapes": [charts.rule("", x=1)],
        "showlegend": False,
    }
    note = "With 90% intervals. Left of the dotted line, a channel brings in less than it costs."
    note += " *The data say little about this channel." if rows.mostly_prior.any() else ""
    return Chart("Return on spend", traces, layout, note, height=380)


def _responses(curves: pd.DataFrame, budget: pd.DataFrame, colours: dict[str, str]) -> Chart:
    traces = [
        charts.line(curve.spend, curve.extra_sales, charts.literal(channel, 24), colours[channel])
        for channel, curve in curves.groupby("channel")
    ]
    ring = {"size": 10, "line": {"color": charts.INK, "width": 1.5}}
    traces.append(charts.dots(budget.current_spend, budget.current_sales, "Today", "white", **ring))
    traces.append(charts.dots(budget.planned_spend, budget.planned_sales, "Planned", symbol="diamond", size=9))
    layout = {"xaxis": charts.axis("Spend in a year"), "yaxis": charts.axis("Extra sales in a year")}
    return Chart("Response to spend", traces, layout, "Where a curve flattens, more money buys little.", height=380)


def _period(days: pd.Series) -> str:
    gap = days.drop_duplicates().sort_values().diff().min()
    return "month" if gap > pd.Timedelta(days=7) else "week" if gap > pd.Timedelta(days=1) else "day"


def _fit(fit: pd.DataFrame) -> Chart:
    traces = [
        *charts.band(fit.date, fit.low, fit.high, "90% interval"),
        charts.line(fit.date, fit.baseline, "Without ads", charts.GREY, width=1),
        charts.line(fit.date, fit.predicted, "Model", width=1.5),
        charts.dots(fit.date, fit.actual, "Actual", size=3.5),
    ]
    ahead = [charts.rule("Forecast", x=day) for day in charts.values(fit.date[fit.forecast].head(1))]
    layout = {"yaxis": charts.axis(f"Sales a {_period(fit.date)}"), "shapes": ahead, "hovermode": "x unified"}
    note = "The forecast follows the planned spend." if ahead else "Planned spend in media_spend would add a forecast."
    return Chart("Sales, fit and forecast", traces, layout, note, wide=True)


def _contributions(rows: pd.DataFrame, colours: dict[str, str]) -> Chart:
    table = rows.pivot(index="date", columns="channel", values="contribution").reindex(columns=list(colours))
    weeks = table.resample("W-MON", label="left", closed="left").mean().dropna(how="all")
    traces = [charts.layer(weeks.index, weeks[name], charts.literal(name, 24), colours[name]) for name in colours]
    period = _period(rows.date)
    layout = {"yaxis": charts.axis(f"Extra sales a {period}"), "hovermode": "x unified", "showlegend": True}
    note = "Averaged over each week." if period == "day" else ""
    return Chart("What the channels added", traces, layout, note, height=300, wide=True)
