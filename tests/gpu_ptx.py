"""Write the PTX of each GPU kernel, for the types that it is launched with. Needs no GPU.

Usage: python gpu_ptx.py FOLDER
"""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from conftest import heat
from numba import cuda, typeof
from numba.cuda import dispatcher

import discover_tf as kd
from discover_tf.execute.gpu import runtime
from discover_tf.execute.pointwise import apply
from discover_tf.runtime import devices


class HostArray(np.ndarray):
    def copy_to_host(self):
        return np.array(self)


def plain(value):
    if isinstance(value, tuple):
        return value._make(map(plain, value))
    return np.asarray(value) if isinstance(value, np.ndarray) else value


def cube(values):
    values[0] = apply(5, 0, values[0], values[0])


def launched_signatures():
    seen = set()
    devices._numba_obstacle = lambda: None
    runtime.upload, runtime.free_bytes = np.ascontiguousarray, lambda: 1e9
    runtime.empty = lambda size: np.ones(size).view(HostArray)
    runtime.launch = lambda kernel, _, *values: seen.add(
        (kernel.py_func, tuple(typeof(plain(value)) for value in values))
    )
    for weak_form in (False, True):
        kd.score(
            heat(), [["diff_x", "n2", "u"]], kd.DiscoverConfig(weak_form=weak_form, device="cuda")
        )
    kd.score(kd.TabularDataset(np.eye(9), np.arange(9), list("abcdefghi")), [["a"]], device="cuda")
    assert len(seen) == len(dict(seen)), "a kernel would be compiled twice"
    return dict(seen)


signatures = launched_signatures() | {cube: (typeof(np.zeros(1)),)}
for cc in ((8, 0), (9, 0)):
    # numba-cuda asks the card for its version at each device function, even when given `cc`.
    dispatcher.get_current_device = lambda cc=cc: SimpleNamespace(compute_capability=cc)
    for function, signature in signatures.items():
        ptx, _ = cuda.compile_ptx(function, signature, cc=cc)
        Path(sys.argv[1], f"{function.__name__}.sm_{cc[0]}{cc[1]}").write_text(ptx)
