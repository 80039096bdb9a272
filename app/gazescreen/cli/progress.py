"""The commands' progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gazescreen.common.files import Progress


@contextmanager
def progress_bar(doing: str) -> Iterator[Progress]:
    layout = doing + " {percentage:3.0f}%|{bar}| {remaining} left"
    with tqdm(total=1.0, bar_format=layout, delay=2, leave=False, mininterval=1) as bar:

        def show(share: float) -> None:
            bar.update(max(0, min(share, 1) - bar.n))

        yield show
