"""A progress bar that shows the best equation so far."""

import sys
from types import TracebackType
from typing import Self

from tqdm import tqdm

from .answer import entries
from .memory import Candidate
from .train import Search

_BOUNDED = "{percentage:3.0f}%|{bar:12}| {n}/{total} [{elapsed}] {desc}"
_OPEN_ENDED = "iteration {n} [{elapsed}] {desc}"


class Progress:
    """Call it after each iteration. Without a terminal it writes a plain line per improvement."""

    def __init__(self, search: Search) -> None:
        config, done = search.config, len(search.history)
        devices = f"controller on {search.controller.device}, scorer on {search.task.device}"
        print(devices + f"; carrying on after iteration {done}" * bool(done), file=sys.stderr)
        self._shown: Candidate | None = None
        self._text = ""
        self._bar = tqdm(
            initial=done,
            total=config.n_iterations,
            desc="compiling",
            bar_format=_OPEN_ENDED if config.patience else _BOUNDED,
            dynamic_ncols=True,
            disable=not (sys.stderr.isatty() or "ipykernel" in sys.modules),
        )

    def __call__(self, search: Search) -> None:
        winner = search.hall_of_fame.winner()
        if winner and winner != self._shown:
            self._shown = winner
            text = f"reward {winner.reward:.4f}  {entries(search.task, [winner])[0].equation}"
            if self._bar.disable and text != self._text:
                print(f"iteration {len(search.history)}: {text}", file=sys.stderr)
            self._text = text
            self._bar.set_description_str(text, refresh=False)
        self._bar.update()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._bar.close()
