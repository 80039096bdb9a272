"""How a result is put into words, wherever it is shown."""

from gazescreen.screening.estimate import INTERVAL_LEVEL
from gazescreen.session.contents import Result, Verdict
from gazescreen.workspace.results import BLINDED

VERDICT_TITLES: dict[Verdict | None, str] = {
    "leans_bd": "Leans bipolar",
    "leans_mdd": "Leans unipolar",
    "inconclusive": "Inconclusive",
    None: "No probability",
}


def percent(probability: float) -> str:
    """Never 0% or 100%, which would claim certainty."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def title_of(result: Result) -> str:
    """A blinded result is not one that failed, so a good visit is not repeated."""
    if result.bd_probability is not None:
        return f"{percent(result.bd_probability)} probability of bipolar depression"
    return "Result hidden" if result.withheld_because == (BLINDED,) else VERDICT_TITLES[None]


def in_brief(verdict: Verdict | None, probability: float | None) -> str:
    title = VERDICT_TITLES[verdict]
    return title if probability is None else f"{percent(probability)} BD; {title.lower()}"


def basis(model_name: str, model_sha256: str, prevalence: float | None) -> str:
    """What a result rests on. Two results can be compared only if this is the same."""
    model = f"{model_name} {model_sha256[:6]}"
    return model if prevalence is None else f"{model}, prevalence {percent(prevalence)}"


def in_figures(result: Result) -> str:
    """The interval and the prevalence; empty if the probability is withheld."""
    if result.interval is None or result.prevalence is None:
        return ""
    low, high = map(percent, result.interval)
    return (
        f"{percent(INTERVAL_LEVEL)} interval: {low} to {high}. This assumes a prevalence of "
        f"{percent(result.prevalence)} among depressed patients."
    )


def one_line(result: Result) -> str:
    if result.verdict is None:
        return f"{title_of(result)}. {' '.join(result.withheld_because)}"
    return f"{title_of(result)}. {in_figures(result)} {VERDICT_TITLES[result.verdict]}."


def shortened(text: str, limit: int = 600) -> str:
    words = " ".join(text.split())
    return words if len(words) <= limit else f"{words[:limit]}…"
