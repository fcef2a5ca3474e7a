"""Holding back what native code writes to standard error, unless something goes wrong."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2
_ONE_AT_A_TIME = threading.RLock()  # or two threads could restore each other's pipe
_ECHO = "import sys; sys.stderr.buffer.write(sys.stdin.buffer.read())"


@contextmanager
def shown_only_on_failure() -> Iterator[None]:
    """The text waits in a second process, since a fatal error ends this one without unwinding."""
    sys.stderr.flush()
    command = [sys.executable, "-I", "-S", "-c", _ECHO]
    with (
        _ONE_AT_A_TIME,
        subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as echo,
    ):
        assert echo.stdin
        saved = os.dup(_STDERR)
        os.dup2(echo.stdin.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
        echo.kill()
