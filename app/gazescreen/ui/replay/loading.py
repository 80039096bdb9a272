"""Reading a session for replay. This runs in the background."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gazescreen.common.errors import InputError
from gazescreen.protocol.stimuli import StimulusSet, practice_stimuli
from gazescreen.screening.assessment import Assessment
from gazescreen.session.contents import Header
from gazescreen.station.home import existing_station
from gazescreen.station.settings import load_station
from gazescreen.workspace.folder import Workspace
from gazescreen.workspace.patients import Policy
from gazescreen.workspace.results import assess_file, hides_results, policy_for


@dataclass(frozen=True)
class Loaded:
    path: Path
    assessment: Assessment
    policy: Policy
    hidden: bool

    def is_current(self) -> bool:
        return self.path.exists() and (self.hidden, self.policy) == (
            hides_results(self.path),
            policy_for(self.path),
        )


def load_for_replay(path: Path) -> Loaded:
    return Loaded(path, assess_file(path), policy_for(path), hides_results(path))


def installed_stimuli(path: Path, header: Header) -> StimulusSet | None:
    """The very images that were shown, if this computer has them."""
    if header.stimuli is None:
        return None
    if header.stimuli.faces == "practice" and header.stimuli == practice_stimuli().record:
        return practice_stimuli()
    with suppress(InputError, OSError):
        workspace = Workspace.holding(path)
        images = (load_station(workspace) if workspace else existing_station()).images
        stimuli = images.changed(crop=header.stimuli.crop or images.crop).assemble()
        if stimuli.record.sha256 == header.stimuli.sha256:
            return stimuli
    return None
