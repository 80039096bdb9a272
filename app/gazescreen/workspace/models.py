"""The model that a workspace screens with, as its own data have adjusted it."""

import hashlib
from pathlib import Path

from gazescreen.screening.cards import CARD_FILE, MODEL_FILE, MODEL_NAMES
from gazescreen.screening.inference import Model, load_screening_model
from gazescreen.session.contents import Header
from gazescreen.workspace.commits import Batch
from gazescreen.workspace.policy import Policy

MODELS_FOLDER = "models"


def setup_key(header: Header) -> str:
    """Changes with anything that could move where a station's gaze falls on the faces."""
    images = header.stimuli.sha256 if header.stimuli else ""
    setup = (
        f"{header.station} {header.tracker.name} {header.tracker.serial} {header.screen} {images}"
    )
    return hashlib.sha256(setup.encode()).hexdigest()[:12]


def base_model(policy: Policy, workspace_folder: Path | None) -> Model:
    is_kept_here = policy.model not in MODEL_NAMES and policy.model.startswith(f"{MODELS_FOLDER}/")
    return load_screening_model(
        workspace_folder / policy.model if workspace_folder and is_kept_here else policy.model
    )


def screening_model(policy: Policy, workspace_folder: Path | None, setup: str = "") -> Model:
    """An adjustment that was made for another model is not applied."""
    model = base_model(policy, workspace_folder)
    distribution, sha256 = model.settings.score_distribution, model.card.sha256
    if distribution is None:
        return model
    if (own := policy.calibration) and own.model_sha256 == sha256:
        # The card's record of verdicts is of the model as it was trained.
        distribution = distribution.changed(recalibration=own.line)
        name = f"recalibrated on {len(own.patient_keys)}"
        model = model.adjusted(name, score_distribution=distribution, earned_verdicts=())
    if (offset := policy.station_offsets.get(setup)) and offset.model_sha256 == sha256:
        distribution = distribution.changed(
            negative_mean=distribution.negative_mean + offset.score,
            station_sd=offset.sd / distribution.sd,
        )
        model = model.adjusted(f"offset {offset.score:+.2f}", score_distribution=distribution)
    return model


def keep_model(batch: Batch, model: Model) -> str:
    """Copy it into the workspace, where no update can change it. Gives its name for the policy."""
    name = f"{MODELS_FOLDER}/{model.card.sha256[:12]}"
    for file in (CARD_FILE, MODEL_FILE):
        batch.put(f"{name}/{file}", (model.folder / file).read_bytes())
    return name
