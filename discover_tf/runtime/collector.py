"""Sparing Python's cycle collector from rescanning the half a million objects of TensorFlow."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_PER_FULL = 1000  # collections; Python's own ratio is 10


@contextmanager
def collection_paused() -> Iterator[None]:
    """For importing and tracing, whose objects last."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled and not gc.get_freeze_count():
            gc.freeze()  # with the next line, this makes every object old without a scan
            gc.unfreeze()
        if was_enabled:
            gc.enable()


@contextmanager
def full_collections_rare() -> Iterator[None]:
    """For a search, whose garbage dies young."""
    first, second, usual = gc.get_threshold()
    gc.set_threshold(first, second, max(usual, _YOUNG_PER_FULL))
    try:
        yield
    finally:
        if usual < _YOUNG_PER_FULL:  # otherwise it is the user's, or another search's, to restore
            gc.set_threshold(first, second, usual)
