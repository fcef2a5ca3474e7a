"""The caches on disk: what the first run leaves, and jobs that start together."""

import os
import shutil
import subprocess
import sys

import pytest

import discover_tf as kd
from discover_tf.execute import jit
from discover_tf.runtime.tf_runtime import xla_cache

FIT = """
import os, sys, discover_tf as kd
from discover_tf.execute import tiles
model = kd.Model(generations=2, batch_size=20, attention=False, open_form=False, verbose=False)
result = model.fit(kd.load_dataset("demo-burgers")).result_
assert "keras" not in sys.modules and "TF_XLA_FLAGS" not in os.environ
print(result.history.to_csv(), sum(tiles.run.stats.cache_misses.values()))
"""


def start(code, cache, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | variables
    environment.pop("XLA_FLAGS", None)  # these programs are compiled as a user's are
    command = [sys.executable, "-P", "-c", code]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)


def output(job):
    text = job.communicate()[0].decode()
    assert job.returncode == 0
    return text.rsplit(maxsplit=1)


@pytest.fixture(scope="module")
def first_runs(tmp_path_factory):
    """The cache starts with no XLA program, and without the kernels that these tests look at."""
    cache = tmp_path_factory.mktemp("cache")
    lacking = shutil.ignore_patterns("tiles.run-*", "draws.*", "stridge.*", "*.lock", "*.tmp.*")
    if jit._KERNEL_CACHE.exists():
        shutil.copytree(jit._KERNEL_CACHE, cache / jit._KERNEL_CACHE.name, ignore=lacking)
    return cache, *map(output, [start(FIT, cache), start(FIT, cache)])


def test_jobs_that_start_together_compile_once_and_later_ones_not_at_all(first_runs):
    tmp_path, first, second = first_runs
    assert int(first[1]) + int(second[1]) <= 1
    assert len(list(tmp_path.rglob("tiles.run-*.nbc"))) == 1, "precompile has other types"
    programs = set(tmp_path.rglob("*.pb"))
    assert output(start(FIT, tmp_path)) == [first[0], "0"] == [second[0], "0"]
    assert programs == set(tmp_path.rglob("*.pb"))
    assert bool(programs) == xla_cache.is_on


def test_a_damaged_cache_and_a_full_disk_cost_only_time(first_runs):
    cache, first, _ = first_runs
    (index,), (code,) = cache.rglob("draws.*.nbi"), cache.rglob("stridge.solve_from_products*.nbc")
    index.write_bytes(index.read_bytes()[:40])
    for path in (code, *cache.rglob("*.pb")):
        content = path.read_bytes()
        middle = len(content) // 2
        path.write_bytes(content[:middle] + bytes(500) + content[middle + 500 :])
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert output(start(full + FIT, cache))[0] == first[0]
    assert output(start(FIT, cache))[0] == first[0]
    assert bytes(500) not in code.read_bytes()


def test_a_home_that_cannot_be_written_is_no_obstacle(tmp_path):
    (home := tmp_path / "home").write_text("a file, since root can write to any folder")
    code = "from discover_tf.runtime import tf_runtime as r; r.start('cpu'); "
    code += "print(r.tf.keras.layers.Dense.__name__, 0)"
    assert output(start(code, home / "cache", HOME=str(home)))[0] == "Dense"


def test_a_table_is_precompiled_with_the_types_that_a_fit_uses():
    from discover_tf.const.descent import fit_programs
    from discover_tf.task.precompile import compile_for

    compile_for("table")
    kd.score(kd.TabularDataset([1, 2, 4], [3, 1, 4]), [["x1"]])
    assert len(fit_programs.signatures) == 1
