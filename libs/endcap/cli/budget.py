"""The options of `endcap budget`, which are the keywords of `endcap.asking.budget.budget`."""

from endcap.cli._options import NamedValues, NewCommand


def add_to(command: NewCommand) -> None:
    budget = command("budget", "plan advertising spend from the latest run of marketing_mix, without a new fit")

    add = budget.add_argument_group("the question (by default, each market's best split of its own money)").add_argument
    add("--total", type=float, metavar="MONEY", help="split this one budget over all markets and channels")
    add("--across-markets", action="store_true", help="the same, with the money that they cost now")
    add("--marginal-return", type=float, metavar="R", help="spend as long as the last unit brings R")
    add(
        "--spend",
        action=NamedValues,
        default={},
        metavar="CHANNEL=MONEY",
        help="what your own plan brings; repeatable",
    )
    add("--plan", metavar="FILE", help="the same from a CSV file with the columns market, channel and spend")

    add = budget.add_argument_group("its scope").add_argument
    add("--first", metavar="DAY", help="the period's first day; by default it is the last 365 days")
    add("--last", metavar="DAY", help="its last day")
    add("--market", help="only this market")
    add("--margin", type=float, metavar="SHARE", help="the profit in a unit of sales; R is then profit too")
