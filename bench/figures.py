"""A figure is a measurement with its target, as a dict that can be saved as JSON."""

from statistics import median


def figure(title, unit, runs, *, at_least=None, at_most=None):
    """`runs` has each side's measurements, ours first.

    The target is for the ratio to the best of the other sides, or for our own value if there is none.
    """
    medians = {side: median(values) for side, values in runs.items()}
    ours, *others = medians
    against = (max if at_most is None else min)(others, key=medians.get, default=None)
    value = medians[ours] / (medians[against] if against else 1)
    return {
        "title": title,
        "unit": unit,
        "runs": runs,
        "medians": medians,
        "against": against,
        "ratio": value if against else None,
        "at_least": at_least,
        "at_most": at_most,
        "met": value >= at_least if at_least else value <= at_most if at_most else None,
    }


def only(runs, *sides):
    return {side: runs[side] for side in sides}


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe(figure):
    unit, against = figure["unit"], figure["against"]
    sides = "; ".join(f"{side} {number(value)} {unit}" for side, value in figure["medians"].items())
    ratio = f"{figure['ratio']:.2f}x {against}, " if against else ""
    bound = "at_least" if figure["at_least"] else "at_most"
    verdict = "no target"
    if figure["met"] is not None:
        target = f"{bound.replace('_', ' ')} {number(figure[bound])}{'x' if against else f' {unit}'}"
        verdict = f"target {target}: {'met' if figure['met'] else 'MISSED'}"
    return f"  {figure['title']}\n    {sides}\n    {ratio}{verdict}"
