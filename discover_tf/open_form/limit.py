"""What is left of a fit's time once its search for plain terms is over."""

import math
import threading
import time


class Limit:
    def __init__(self, max_seconds: float | None, spent: float, stop: threading.Event) -> None:
        self._deadline = time.monotonic() + (max_seconds or math.inf) - spent
        self._stop = stop
        self.reason: str | None = None  # once it has cut something short

    def is_reached(self) -> bool:
        if self.reason:
            return True
        if self._stop.is_set():
            self.reason = "interrupted"
        elif time.monotonic() > self._deadline:
            self.reason = "max_seconds"
        return bool(self.reason)
