"""What `evaluate` writes: predictions, statistics, a table and plots."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

from gazescreen.cohorts.predictions import csv_text
from gazescreen.files import write_text
from gazescreen.screening.evidence import Auc, Confound, Evaluation
from gazescreen.training.evaluation import Outcome
from gazescreen.training.plots import plot_calibration, plot_roc
from gazescreen.training.statistics import rank_sum

STATISTICS_FILE = "statistics.json"
TABLE_FILE = "table.md"


def write_outcome(outcome: Outcome, folder: Path) -> None:
    rows = zip(outcome.subjects, outcome.probabilities, strict=True)
    predictions = [(each.id, each.group, value) for each, value in rows]
    write_text(
        folder / "predictions.csv", csv_text(("subject", "group", "probability"), predictions)
    )
    outcome.evaluation.write(folder / STATISTICS_FILE)
    write_text(folder / TABLE_FILE, describe([outcome]))
    plot_roc(outcome, folder / "roc.png")
    plot_calibration(outcome, folder / "calibration.png")


def describe(outcomes: Sequence[Outcome]) -> str:
    """Markdown tables for evaluations of one cohort."""
    found = [each.evaluation for each in outcomes]
    first = found[0]
    method = f"{first.folds} folds" if first.folds else "Leave one out"
    parts = [
        f"{method}, seed {first.seed}{', labels shuffled' if first.shuffled_labels else ''}: "
        f"{first.auc.positives} positive and {first.auc.negatives} negative subjects. Pooled AUCs "
        "have modified Wald 95% intervals; those within a site or batch have score intervals.",
        _accuracy_table(found),
    ]
    for name, confound in (("site", first.site), ("batch", first.batch)):
        if confound is not None:
            parts.append(_confound_note(name, confound))
    if len(outcomes) > 1:
        parts.append("Rank-sum tests on the probability given to each subject's own group:")
        parts.append(_comparison_table(outcomes))
    elif first.candidates:
        rows = (
            [each.name, str(each.times_chosen), _pooled(each.auc), _within(each.same_site_auc)]
            for each in first.candidates
        )
        parts.append(_table(["Candidate", "Folds that chose it", "AUC", "Within sites"], rows))
    return "\n\n".join(parts) + "\n"


def _accuracy_table(found: Sequence[Evaluation]) -> str:
    def cells(each: Evaluation) -> dict[str, str]:
        confounds = {"Within sites": each.site, "Within batches": each.batch}
        return {
            "Model": each.model,
            "AUC": _pooled(each.auc),
            **{name: _within(value.within) for name, value in confounds.items() if value},
            "Balanced accuracy": f"{each.balanced_accuracy:.3f}",
            "Sensitivity": f"{each.sensitivity:.3f}",
            "Specificity": f"{each.specificity:.3f}",
            "Groups' rank-sum p": f"{each.between_groups.p:.2g}",
        }

    return _table(list(cells(found[0])), (list(cells(each).values()) for each in found))


def _confound_note(name: str, confound: Confound) -> str:
    note = f"The {name} alone gives an AUC of {_pooled(confound.alone)}."
    if confound.within is None:
        return f"{note} No {name} has both groups, so no model can be told from the {name}."
    return (
        f"{note} The figure within it rests on {confound.within.positives} positive and "
        f"{confound.within.negatives} negative subjects."
    )


def _comparison_table(outcomes: Sequence[Outcome]) -> str:
    rows = []
    for first, second in combinations(outcomes, 2):
        test = rank_sum(first.probability_of_own_group, second.probability_of_own_group)
        names = first.evaluation.model, second.evaluation.model
        rows.append([*names, f"{test.z:.2f}", f"{test.p:.2g}"])
    return _table(["Model", "Against", "Z", "p"], rows)


def _pooled(auc: Auc) -> str:
    return "{:.3f} [{:.3f}, {:.3f}]".format(auc.value, *auc.wald_interval)


def _within(auc: Auc | None) -> str:
    return (
        "none" if auc is None else "{:.2f} [{:.2f}, {:.2f}]".format(auc.value, *auc.score_interval)
    )


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
