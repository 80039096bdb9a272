"""People with a known group, and their fixations."""

from dataclasses import dataclass

from gazescreen.gaze.scanpath import Scanpath
from gazescreen.screening.cards import FACES_TASK


@dataclass(frozen=True, eq=False)
class Subject:
    """One person. All their visits are here together, so no split can separate them."""

    id: str
    group: str
    site: str
    """The setup that recorded them; empty if unknown."""
    scanpaths: tuple[Scanpath, ...]
    batch: str = ""
    """A run of recordings within the site that is known to differ from the others."""
    is_remitted: bool = False
    key: str = ""
    """Their key in a workspace, if they come from one."""


@dataclass(frozen=True, eq=False)
class Cohort:
    subjects: tuple[Subject, ...]
    positive: str
    """The group to detect; empty if none was named."""
    negative: str
    """The group to tell it from. Subjects of any other group are scored but never trained on."""
    task: str = FACES_TASK
    source: str = ""
    """Where the data came from, for a model's card."""
    controls: str = ""
    """The group of healthy people, if there is one."""

    @property
    def compared(self) -> list[Subject]:
        return [each for each in self.subjects if each.group in (self.positive, self.negative)]
