"""How a result is put into words, wherever it is shown."""

from gazescreen.session.contents import Result, Verdict
from gazescreen.workspace.results import BLINDED

VERDICT_TITLES: dict[Verdict | None, str] = {
    "leans_bd": "Leans bipolar (BD)",
    "leans_mdd": "Leans unipolar (MDD)",
    "inconclusive": "Inconclusive",
    None: "No probability",
}


def percent(probability: float) -> str:
    """Never 0% or 100%, which would claim certainty."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def title_of(result: Result) -> str:
    """A blinded result is not one that failed, so a good visit is not repeated."""
    return (
        "Result hidden" if result.withheld_because == (BLINDED,) else VERDICT_TITLES[result.verdict]
    )


def in_brief(verdict: Verdict | None, probability: float | None) -> str:
    title = VERDICT_TITLES[verdict]
    return title if probability is None else f"{title}, {percent(probability)} BD"


def in_figures(result: Result) -> str:
    """Empty if the probability is withheld."""
    if result.bd_probability is None or result.interval is None or result.prevalence is None:
        return ""
    low, high = map(percent, result.interval)
    return (
        f"Probability of BD {percent(result.bd_probability)} (interval {low} to {high}), "
        f"assuming a prevalence of {percent(result.prevalence)}."
    )


def one_line(result: Result) -> str:
    detail = in_figures(result) or " ".join(result.withheld_because)
    return f"{title_of(result)}. {detail}"
