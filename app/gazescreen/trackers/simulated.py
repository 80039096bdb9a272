"""A seeded binocular tracker that watches a simulated person."""

from dataclasses import dataclass, replace

import numpy as np

from gazescreen.common.arrays import Bools, Floats, Ints
from gazescreen.gaze.fixations import Fixations
from gazescreen.gaze.samples import Samples, blank_samples, join_samples
from gazescreen.protocol.scenes import TARGET_TRAVEL_S, Scene, Target
from gazescreen.protocol.screen import Screen
from gazescreen.protocol.slides import Slide, load_protocol
from gazescreen.session.contents import TrackerInfo
from gazescreen.trackers.clock import Clock
from gazescreen.trackers.tracker import Tracker
from gazescreen.trackers.viewers import Viewer

REACTION_S = 0.2
LONGEST_SACCADE_MS = 70
GLANCE_MS = 60
GLANCE_DEG = 2.5
BLINK_S = 0.15
ONE_EYE_LOSS_S = 0.4
EYE_SPACING_MM = 62
DEVICE_CLOCK_START_S = 1000.0


@dataclass(frozen=True)
class Imperfections:
    noise_deg: float = 0.15
    """SD for each eye, on each axis."""
    disparity_deg: float = 0.6
    blinks_per_minute: float = 12
    one_eye_losses_per_minute: float = 4
    offset_deg: tuple[float, float] = (0.0, 0.0)
    gain: tuple[float, float] = (1.0, 1.0)
    drift_deg_per_minute: tuple[float, float] = (0.0, 0.0)

    def with_seeded_error(self, seed: int) -> "Imperfections":
        """The offset, gain and drift of an ordinary tracker that is not yet calibrated."""
        offset, gain, drift = np.random.default_rng(seed).normal(
            [[0], [1], [0]], [[0.5], [0.02], [0.008]], (3, 2)
        )
        return replace(
            self, offset_deg=tuple(offset), gain=tuple(gain), drift_deg_per_minute=tuple(drift)
        )


PLAYBACK_IMPERFECTIONS = Imperfections(blinks_per_minute=0)
"""A real patient's blinks are already in the gaps between their fixations."""


class SimulatedTracker(Tracker):
    origin = "simulated"

    def __init__(
        self,
        clock: Clock,
        screen: Screen,
        viewer: Viewer,
        imperfections: Imperfections,
        *,
        seed: int = 0,
        rate_hz: int = 30,
    ) -> None:
        self.imperfections = imperfections
        self._clock, self._screen, self._viewer = clock, screen, viewer
        self._seed, self._rate_hz = seed, rate_hz
        self._path_s, self._path_deg = np.zeros(1), np.zeros((1, 2))
        self._next_index = 0
        self._unread: list[Samples] = []
        self._drawn: tuple[int, Floats, Bools] | None = None

    def connect(self) -> TrackerInfo:
        self._next_index = int(np.ceil(self._clock.now_s() * self._rate_hz))
        return TrackerInfo(name="Simulated tracker", rate_hz=self._rate_hz)

    def close(self) -> None:
        self._unread = []

    def read(self) -> Samples:
        self._measure_until(self._clock.now_s())
        unread, self._unread = self._unread, []
        return join_samples(unread)

    def scene_changed(self, scene: Scene, onset_s: float) -> None:
        self._measure_until(onset_s)
        match scene:
            case Slide():
                random = np.random.default_rng([self._seed, 0, scene.number])
                path_ms, self._path_deg = _eye_path(self._viewer.look(scene, random), random)
                self._path_s = onset_s + path_ms / 1000
            case Target():
                self._path_s = onset_s + REACTION_S + np.array([0, TARGET_TRAVEL_S])
                self._path_deg = np.array([scene.from_deg, scene.xy_deg])
            case _:
                self._path_s, self._path_deg = np.zeros(1), np.zeros((1, 2))

    def _measure_until(self, time_s: float) -> None:
        stop = int(np.ceil(time_s * self._rate_hz))
        while self._next_index < stop:
            second = self._next_index // self._rate_hz
            indices = np.arange(self._next_index, min(stop, (second + 1) * self._rate_hz))
            self._unread.append(self._measure(second, indices))
            self._next_index = int(indices[-1]) + 1

    def _measure(self, second: int, indices: Ints) -> Samples:
        flaws = self.imperfections
        time_s = indices / self._rate_hz
        noise, seen = (each[indices % self._rate_hz] for each in self._chance_in(second))
        true_deg = np.stack([np.interp(time_s, self._path_s, axis) for axis in self._path_deg.T], 1)
        biased_deg = (
            true_deg * flaws.gain
            + flaws.offset_deg
            + np.outer(time_s / 60, flaws.drift_deg_per_minute)
        )
        eyes_deg = biased_deg[:, None] + flaws.noise_deg * noise[..., :2]
        eyes_deg[..., 0] += np.array([-0.5, 0.5]) * flaws.disparity_deg
        valid = (seen > 0) & ~np.isnan(true_deg[:, :1])
        hidden = np.where(valid, 0, np.nan)

        samples = blank_samples(time_s)
        samples["device_time_s"] = time_s + DEVICE_CLOCK_START_S
        samples["arrival_time_s"] = time_s
        samples["counter"] = indices
        samples["valid"] = valid
        samples["gaze"] = self._screen.to_fractions(eyes_deg) + hidden[..., None]
        pupil_mm = 3.6 + 0.3 * np.sin(time_s / 4)[:, None]
        samples["pupil"] = pupil_mm + 0.02 * noise[..., 2] + hidden
        eyes_mm = np.array([[side * EYE_SPACING_MM / 2, 0, 0] for side in (-1, 1)])
        head_mm = 6 * np.sin(np.outer(time_s, [0.31, 0.23, 0.17])) + [
            0,
            0,
            self._screen.distance_mm,
        ]
        samples["eye_position_mm"] = head_mm[:, None] + eyes_mm + hidden[..., None]
        return samples

    def _chance_in(self, second: int) -> tuple[Floats, Bools]:
        """Noise and losses, seeded by the second so that they do not depend on when we read."""
        if self._drawn is None or self._drawn[0] != second:
            random = np.random.default_rng([self._seed, 1, second])
            flaws = self.imperfections
            time_s = np.arange(self._rate_hz) / self._rate_hz
            seen = np.ones((self._rate_hz, 2), dtype=bool)
            for per_minute, length_s, eyes in (
                (flaws.blinks_per_minute, BLINK_S, slice(None)),
                (flaws.one_eye_losses_per_minute, ONE_EYE_LOSS_S, int(random.integers(2))),
            ):
                start_s = random.uniform(0, 1 - length_s)
                if random.random() < per_minute / 60:
                    seen[(start_s <= time_s) & (time_s < start_s + length_s), eyes] = False
            self._drawn = (second, random.standard_normal((self._rate_hz, 2, 3)), seen)
        return self._drawn[1:]


def _eye_path(fixations: Fixations, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Corner points of the gaze over a slide, in milliseconds and degrees.

    Time between fixations is a saccade or, if longer, glances too brief for the study to count.
    """
    if not len(fixations):
        return np.zeros(1), np.full((1, 2), np.nan)
    times_ms, points_deg = [], []
    next_onsets_ms = [*fixations.onset_ms[1:], 1000 * load_protocol().slide_duration_s]
    for index, next_onset_ms in enumerate(next_onsets_ms):
        offset_ms, xy_deg = fixations.offset_ms[index], fixations.xy_deg[index]
        times_ms += [fixations.onset_ms[index], offset_ms - 1e-3]
        points_deg += [xy_deg, xy_deg]
        if next_onset_ms - offset_ms > LONGEST_SACCADE_MS:
            direction = random.uniform(0, 2 * np.pi)
            for start_ms in np.arange(offset_ms, next_onset_ms - 1, GLANCE_MS):
                direction += random.uniform(2, 4)
                times_ms += [start_ms, min(start_ms + GLANCE_MS, next_onset_ms) - 1e-3]
                glance_deg = GLANCE_DEG * np.array([np.cos(direction), np.sin(direction)])
                points_deg += [xy_deg + glance_deg] * 2
    return np.array(times_ms), np.array(points_deg)
