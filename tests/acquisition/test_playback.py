import numpy as np
import pytest

from support.playback import play_back_study


def test_real_patients_keep_their_probabilities_through_the_whole_path(data_folder):
    pairs = play_back_study(data_folder, ["default", "lrcn"], every=4)
    original_counts, counts = pairs.pop("fixations")
    assert counts == pytest.approx(original_counts, rel=0.1)
    for original, played in pairs.values():
        assert np.mean(np.abs(played - original) <= 0.05) >= 0.85
