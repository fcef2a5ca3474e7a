"""A grid's inputs and work space on the device, which all its evaluators share."""

import threading
from weakref import WeakValueDictionary

from ...runtime.arrays import Floats
from . import runtime
from .runtime import DeviceArray

# Shares of the memory that is free when a grid is first used. The rest is for other jobs.
_INPUTS_SHARE, _WORK_SHARE = 0.5, 0.25


class Resident:
    def __init__(self, inputs: Floats) -> None:
        self._source = inputs  # held, so that no other array can take its id
        free = runtime.free_bytes()
        fits = inputs.nbytes <= _INPUTS_SHARE * free
        self.inputs = runtime.upload(inputs.ravel()) if fits else None  # None: they are streamed
        self.most_work_bytes = _WORK_SHARE * free
        self.lock = threading.Lock()  # held while the work space is in use
        self._work = runtime.empty(1)

    def work(self, size: int, budget: int) -> DeviceArray:
        """At least `size` numbers. It grows by doubling, so that it is seldom allocated."""
        if size > self._work.size:
            self._work = runtime.empty(max(size, min(2 * self._work.size, budget)))
        return self._work


# Only finds what a live evaluator holds; the device's memory goes with the last of them.
_RESIDENTS: WeakValueDictionary[int, Resident] = WeakValueDictionary()


def resident(inputs: Floats) -> Resident:
    return _RESIDENTS.get(id(inputs)) or _RESIDENTS.setdefault(id(inputs), Resident(inputs))
