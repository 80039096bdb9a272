"""Redraw stimuli/practice/. Run: python packaging/artwork/draw.py"""

from pathlib import Path

import numpy as np
from faces import SKINS, draw_face
from fillers import SUBJECTS

FILLER_COUNT = 140

if __name__ == "__main__":
    folder = Path(__file__).parents[2] / "stimuli" / "practice"
    for woman, look, happy in np.ndindex(2, len(SKINS), 2):
        name = f"{('man', 'woman')[woman]}-{look + 1}-{('sad', 'happy')[happy]}.jpg"
        draw_face(np.random.default_rng([woman, look]), look, woman, happy).save(folder / name)
    for number in range(FILLER_COUNT):
        picture = SUBJECTS[number % len(SUBJECTS)](np.random.default_rng(number))
        picture.save(folder / f"filler-{number + 1:03}.jpg")
