"""Other processes, for work that needs a second core or would hold Python's own lock."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor


def process_pool(workers: int | None = None) -> ProcessPoolExecutor:
    """Started afresh, since a copy of a program with windows and threads is not safe."""
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
