"""Fit the simulator's typical patients to the study's."""

import numpy as np

from gazescreen.cohorts.cohort import Cohort
from gazescreen.common.arrays import Floats
from gazescreen.protocol.slides import load_protocol
from gazescreen.trackers.viewers import Profile, Profiles


def fit_profiles(study: Cohort) -> Profiles:
    return Profiles(bd=_fit(study, study.positive), mdd=_fit(study, study.negative))


def _fit(study: Cohort, group: str) -> Profile:
    paths = [path for each in study.subjects if each.group == group for path in each.scanpaths]
    duration_ms = np.concatenate([path.duration_ms for path in paths])
    xy = np.concatenate([path.xy for path in paths])
    face = np.concatenate([path.face for path in paths])
    on_sad = [path.expressions[place] == "S" for path in paths for place in path.face]
    switches = np.concatenate([np.diff(path.face) != 0 for path in paths])
    # Whatever time is not in a fixation is shared out between them.
    unfixated_ms = 1000 * load_protocol().slide_duration_s * len(paths) - duration_ms.sum()
    return Profile(
        log_duration_ms=_mean_and_sd(np.log(duration_ms)),
        x=_mean_and_sd(xy[:, 0]),
        y_upper_faces=_mean_and_sd(xy[face < 2, 1]),
        y_lower_faces=_mean_and_sd(xy[face >= 2, 1]),
        min_duration_ms=round(duration_ms.min()),
        mean_gap_ms=round(unfixated_ms / len(duration_ms)),
        switch_probability=round(switches.mean(), 3),
        sad_share=round(float(np.mean(on_sad)), 3),
    )


def _mean_and_sd(values: Floats) -> tuple[float, float]:
    return round(float(values.mean()), 3), round(float(values.std()), 3)
