"""The documented Python interface: open a session, segment it and score it."""

from os import PathLike
from pathlib import Path

from gazescreen.common.errors import InputError
from gazescreen.gaze.fixations import Fixations, Segmentation
from gazescreen.session.contents import Result, Session
from gazescreen.session.slide_gaze import SessionGaze
from gazescreen.workspace.results import (
    SeenSession,
    score_file,
)

__all__ = [
    "Fixations",
    "InputError",
    "Result",
    "Segmentation",
    "Session",
    "open_session",
    "score",
    "segment",
]


def open_session(path: str | PathLike[str]) -> Session:
    """A blinded patient's session comes without its saved results."""
    return SeenSession.of(Path(path)).session


def segment(session: Session, segmentation: Segmentation | None = None) -> Fixations:
    """The whole recording's fixations, before they are brought to the study's grain."""
    return SessionGaze(session, segmentation).whole.fixations


def score(
    path: str | PathLike[str],
    *,
    model: str | Path | None = None,
    segmentation: Segmentation | None = None,
    prevalence: float | None = None,
    save: bool = False,
) -> Result:
    """Score a session file. `save` adds the result to those in it, and keeps the earlier ones."""
    return score_file(
        Path(path), model=model, segmentation=segmentation, prevalence=prevalence, save=save
    ).result
