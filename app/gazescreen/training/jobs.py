"""Running fits side by side, and keeping each one so that a killed run can resume."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import joblib
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from gazescreen.common.files import MEGABYTE, replacing
from gazescreen.training.fitting import Fit, Weights


@contextmanager
def one_core() -> Iterator[None]:
    """These networks are too small to gain from threads, and a seed then gives one result."""
    # Once a large block has been freed, glibc stops mapping smaller ones afresh at every step.
    np.empty(30 * MEGABYTE, np.uint8)
    # Gaussian tails and Adam's moments otherwise decay into very slow arithmetic.
    torch.set_flush_denormal(True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)


@dataclass(frozen=True)
class FitStore:
    folder: Path
    jobs: int | None = None
    """How many fits run at once; by default, one on each core."""

    def complete(self, fits: Iterable[Fit], title: str) -> None:
        """Run those that are not stored yet."""
        distinct = {fit.key: fit for fit in fits}
        missing = [fit for fit in distinct.values() if not self._path(fit).exists()]
        if not missing:
            return
        jobs = min(self.jobs or joblib.cpu_count(), len(missing))
        parallel = joblib.Parallel(jobs, return_as="generator_unordered")
        done = len(distinct) - len(missing)
        with tqdm(desc=title, unit="fit", total=len(distinct), initial=done, smoothing=0) as bar:
            for _ in parallel(joblib.delayed(self._run)(fit) for fit in missing):
                bar.update()

    def weights(self, fit: Fit) -> Weights:
        try:
            with self._path(fit).open("rb") as file:
                return dict(np.load(file))
        except (FileNotFoundError, BadZipFile, EOFError, ValueError):
            self._run(fit)
            return self.weights(fit)

    def discard(self, fits: Iterable[Fit]) -> None:
        for fit in fits:
            self._path(fit).unlink(missing_ok=True)

    def _path(self, fit: Fit) -> Path:
        return self.folder / f"{fit.key}.npz"

    def _run(self, fit: Fit) -> None:
        with one_core():
            weights = fit.run()
        with replacing(self._path(fit)) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **weights)
