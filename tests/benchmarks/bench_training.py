"""Training on two cores, beside the literal LRCN and the authors' stated speed."""

import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.harness import Row, data_folder
from benchmarks.literal_lrcn import LiteralLRCN, saliency_maps
from gazescreen.cohorts.study import read_study
from gazescreen.training.fitting import in_batches
from gazescreen.training.jobs import FitStore, one_core
from gazescreen.training.paper import BATCH_SLIDES, PATIENCE_EPOCHS, Epochs
from gazescreen.training.slides import outer_splits
from gazescreen.training.trainers import trainer_for

CORES = 2
REGION_FITS = 12


def run():
    if data_folder() is None:
        return []
    study = read_study(data_folder() / "study/vsb_data.csv")
    lrcn, regions = (_fits(name, study) for name in ("lrcn", "lstm-semantic8"))
    literal_per_s = 1 / _literal_epoch_s(lrcn[0])
    in_workers = joblib.Parallel(CORES)
    in_workers(joblib.delayed(_run_epochs)(fit, 1) for fit in (lrcn[0], regions[0]) * CORES)
    start = time.perf_counter()
    peaks_mb = in_workers(joblib.delayed(_run_epochs)(fit, PATIENCE_EPOCHS) for fit in lrcn[:CORES])
    epochs_per_s = CORES * PATIENCE_EPOCHS / (time.perf_counter() - start)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        FitStore(Path(folder), CORES).complete(regions[:REGION_FITS], "region LSTM")
        fits_per_minute = 60 * REGION_FITS / (time.perf_counter() - start)
    return [
        Row("LRCN training", epochs_per_s, "epochs/s", "literal PyTorch", literal_per_s),
        Row("Region LSTM training", fits_per_minute, "fits/min", "the authors' stated speed", 4),
        Row("A training worker's peak memory", max(peaks_mb), "MB"),
    ]


def _fits(name, study):
    """Those that a leave-one-out evaluation starts with."""
    trainer = trainer_for(name, study, 0)
    return [
        fit
        for training, _ in outer_splits(trainer.data, None, 0)[:4]
        for fit in trainer.fits(training)
    ]


def _run_epochs(fit, count):
    """Returns the worker's peak memory in MB."""
    with one_core():
        epochs = Epochs(fit.recipe.network(), 0.001, fit, np.random.default_rng(0))
        for _ in range(count):
            epochs.run_one()
    return own_peak_mb()


def own_peak_mb():
    """Linux's own figure, since `getrusage` also counts the parent that a process forked from."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


def _literal_epoch_s(fit):
    """Training and validation, as in `Epochs`. The maps are drawn beforehand."""
    torch.set_num_threads(CORES)
    torch.set_flush_denormal(True)
    data, network = fit.data, LiteralLRCN()
    maps, lengths = saliency_maps(data.sequences), data.sequences.lengths
    labels = torch.from_numpy(data.is_positive[data.owner]).float()
    adam = torch.optim.Adam(network.parameters(), 0.001)

    def loss(slides):
        return binary_cross_entropy_with_logits(
            network(maps[slides], lengths[slides]), labels[slides]
        )

    loss(np.arange(BATCH_SLIDES)).backward()
    start = time.perf_counter()
    for slides in in_batches(data.slides_of(fit.training), BATCH_SLIDES):
        adam.zero_grad()
        loss(slides).backward()
        adam.step()
    network.eval()
    with torch.no_grad():
        for slides in in_batches(data.slides_of(fit.validation), BATCH_SLIDES):
            loss(slides)
    seconds = time.perf_counter() - start
    torch.set_flush_denormal(False)
    return seconds
