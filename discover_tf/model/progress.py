"""A progress bar that shows the best equation so far."""

import sys
import time
from types import TracebackType
from typing import Self

from tqdm import tqdm

from ..memory import Candidate, entries
from ..train import Search

_BOUNDED = "{percentage:3.0f}%|{bar:12}| {n}/{total} [{elapsed}] {desc}"
_OPEN_ENDED = "iteration {n} [{elapsed}] {desc}"
_LINE_SECONDS = 30  # between plain lines about one training


class Progress:
    """Call it after each step. Without a terminal it writes a plain line per improvement."""

    def __init__(self, search: Search) -> None:
        config, done = search.config, len(search.history)
        devices = f"controller on {search.controller.device}, scorer on {search.task.device}"
        print(devices + f"; carrying on after iteration {done}" * bool(done), file=sys.stderr)
        self._shown: Candidate | None = None
        self._text = ""
        self._title, self._line_due = "", 0.0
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
        if search.activity:
            self._show_activity(*search.activity)
        elif winner and winner != self._shown:
            self._shown = winner
            text = f"reward {winner.reward:.4f}  {entries(search.task, [winner])[0].equation}"
            if self._bar.disable and text != self._text:
                print(f"iteration {len(search.history)}: {text}", file=sys.stderr)
            self._text = text
            self._bar.set_description_str(text, refresh=False)
        self._bar.update(len(search.history) - self._bar.n)

    def _show_activity(self, title: str, detail: str) -> None:
        self._shown = None
        self._bar.set_description_str(f"{title}: {detail}")
        if self._bar.disable and (title != self._title or time.monotonic() > self._line_due):
            print(f"{title}: {detail}", file=sys.stderr)
            self._title, self._line_due = title, time.monotonic() + _LINE_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._bar.close()
