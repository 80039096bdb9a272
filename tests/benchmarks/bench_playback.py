"""The study's patients through the whole path. This checks the path, and is not accuracy."""

import numpy as np

from benchmarks.harness import Row, data_folder
from support.playback import play_back_study


def run():
    if data_folder() is None:
        return
    pairs = play_back_study(data_folder(), ["default", "lrcn"])
    original, played = pairs.pop("fixations")
    yield Row("Played-back fixations", played.sum(), "", "the study's", original.sum())
    everyone = "patients", "all", len(original)
    yield Row("Fixation count within 10%", (np.abs(played / original - 1) <= 0.1).sum(), *everyone)
    for name, (original, played) in pairs.items():
        given = ~np.isnan(played)
        yield Row(
            f"`{name}` within 0.05 of `predict`",
            (np.abs(played - original) <= 0.05).sum(),
            *everyone,
        )
        yield Row(f"`{name}`: correlation", np.corrcoef(original[given], played[given])[0, 1], "")
        yield Row(f"`{name}`: mean change", np.mean((played - original)[given]), "")
