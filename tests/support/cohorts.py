"""Made-up cohorts and gaze."""

import numpy as np

from gazescreen.gaze.scanpath import Scanpath
from gazescreen.protocol.slides import load_protocol

TABLE_HEADER = "subject,group,trial,onset_ms,duration_ms,x,y"


def table_text(per_group=6, trials=3, sites=None):
    """Patients look lower, and for longer. `sites` maps a subject's number to their site."""
    random, lines = np.random.default_rng(0), [TABLE_HEADER + (",site" if sites else "")]
    for subject in range(2 * per_group):
        is_patient = subject % 2
        for trial, step in np.ndindex(trials, 5):
            x, y = random.normal((0.5, 0.3 + 0.4 * is_patient), 0.08)
            duration_ms = random.integers(220, 300) + 300 * is_patient
            lines.append(
                f"s{subject},{('control', 'patient')[is_patient]},t{trial},{700 * step},"
                f"{duration_ms},{x:.4f},{y:.4f}" + (f",{sites(subject)}" if sites else "")
            )
    return "\n".join(lines) + "\n"


def scanpaths(duration_ms=350, count=18, centre=(0.5, 0.5), faces=4, seed=0):
    random = np.random.default_rng(seed)
    return [
        Scanpath(
            str(slide.number),
            np.arange(count) * 10_000 / count,
            duration_ms * random.lognormal(0, 0.3, count),
            random.normal(centre, 0.12, (count, 2)),
            np.arange(count) // 2 % faces,
            slide.expressions,
        )
        for slide in load_protocol().face_slides
    ]
