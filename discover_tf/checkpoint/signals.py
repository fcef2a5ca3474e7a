"""Holding back a signal to stop until the run has been saved."""

import signal
import threading
import time
from types import FrameType
from typing import Any, Self

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)
]
_ECHO_SECONDS = 0.5  # a launcher may signal both a process and its group


class StopSignals:
    """Within it, a signal only sets `stop`. On leaving, the signal has its usual effect."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._handlers: dict[int, Any] = {}
        self._first, self._since = 0, 0.0

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._note)
        return self

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if not self._first:
            self._first, self._since = number, time.monotonic()
            self.stop.set()
        elif number == signal.SIGINT and time.monotonic() - self._since > _ECHO_SECONDS:
            raise KeyboardInterrupt

    def __exit__(self, kind: type | None, *_details: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self._first and kind is None:
            if not callable(self._handlers[self._first]):
                raise SystemExit(128 + self._first)  # unlike the default, it lets `finally` run
            signal.raise_signal(self._first)
