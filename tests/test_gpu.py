"""The GPU back end. numba chooses its simulator at import, so these start processes."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from discover_tf import DiscoverError
from discover_tf.runtime import devices

TESTS = Path(__file__).parent
MUST_RUN = os.environ.get("CI")
needs_numba_cuda = pytest.mark.skipif(
    not (find_spec("numba_cuda") or MUST_RUN), reason="numba-cuda is not installed"
)


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=TESTS, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
def gpu_or_simulator():
    found = python("-c", "from numba import cuda; print(cuda.is_available())").strip() == "True"
    return {} if found else {"NUMBA_ENABLE_CUDASIM": "1"}


@needs_numba_cuda
def test_the_kernels_match_the_cpu():
    python("-m", "pytest", "-q", "-n0", "gpu_cases.py", **gpu_or_simulator())


@needs_numba_cuda
def test_the_kernels_compile_for_ampere_and_hopper(tmp_path):
    python("gpu_ptx.py", tmp_path, NUMBA_ENABLE_CUDASIM="0")
    for target in ("sm_80", "sm_90"):
        for name in ("interpret", "add_chunks", "average"):
            path = tmp_path / f"{name}.{target}"
            ptx = path.read_text()
            assert f".target {target}" in ptx
            assert "atom." not in ptx
            if shutil.which("ptxas"):  # which may be older than the compiler, and then refuses it
                path.write_text(re.sub(r"\.version \S+", ".version 8.0", ptx))
                subprocess.run(
                    ["ptxas", f"-arch={target}", path, "-o", tmp_path / "out"], check=True
                )
        # A power's products must be rounded, and the assembler may fuse a bare one with a sum.
        cube = (tmp_path / f"cube.{target}").read_text()
        assert cube.count("fma.rn.f64") >= 6
        assert "mul.f64" not in cube


@needs_numba_cuda
def test_the_check_script_scores_without_tensorflow():
    arguments = "--parts scoring search --points 10 --programs 1 --repeats 1"
    code = f"""
import runpy, sys, gpu_simulator
sys.path.append("../scripts")
sys.modules["tensorflow"], sys.argv[1:] = None, {arguments.split()}
runpy.run_path("../scripts/gpu_check.py", run_name="__main__")
"""
    output = python("-c", code, **gpu_or_simulator())
    assert all(text in output for text in ("| weak form |", "| table |", "Not run: search"))


def test_only_a_request_for_a_gpu_loads_numba_cuda_and_without_one_it_is_refused():
    code = """
import sys, numpy as np, pytest, discover_tf as kd
from conftest import heat
cases = (heat(), [["u"]]), (kd.TabularDataset(np.eye(9), np.arange(9), list("abcdefghi")), [["a"]])
for case in cases:
    kd.score(*case, device="auto")
assert "numba.cuda" not in sys.modules
for case in cases:
    with pytest.raises(kd.DiscoverError, match="needs a GPU"):
        kd.score(*case, device="cuda")
"""
    python("-c", code, CUDA_VISIBLE_DEVICES="", NUMBA_ENABLE_CUDASIM="0")


def test_a_missing_numba_cuda_is_named(monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda _: None)
    with pytest.raises(DiscoverError, match=r"GPU, but numba-cuda is missing"):
        devices.scorer_device("cuda")


def test_where_the_controller_runs():
    def untouchable():
        pytest.fail("a CPU run asked for the GPU")

    place = devices.controller_device
    assert place("cpu", 10**5, untouchable) == place("auto", 5000, untouchable) == "cpu"
    assert place("auto", 10**5, lambda: None) == place("cuda", 16, lambda: None) == "cuda"
    assert place("auto", 10**5, lambda: "there is none") == "cpu"
    with pytest.raises(DiscoverError, match="GPU, but there is none"):
        place("cuda", 16, lambda: "there is none")
