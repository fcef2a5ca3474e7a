"""The product as a guest in the user's process."""

import copy
import os
import pickle
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from conftest import heat
from threadpoolctl import threadpool_info, threadpool_limits

import discover_tf as kd
from discover_tf.execute.threads import one_blas_thread

AFTER_A_FIT = """
import gc, multiprocessing, os, signal, discover_tf as kd

def fit(seed):
    model = kd.Model(generations=1, seed=seed, verbose=False)
    try:
        return len(model.fit(kd.load_dataset("demo-burgers")).result_.history)
    except kd.DiscoverError as error:
        return str(error)

def forked():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.map_async(fit, [1]).get(timeout=120)[0]

def settings():
    names = "TF_CPP_MIN_LOG_LEVEL", "TF_XLA_FLAGS", "CUDA_VISIBLE_DEVICES"
    return [*map(os.environ.get, names), gc.get_threshold(), signal.getsignal(signal.SIGTERM)]

before = settings()
print(forked(), fit(0), settings() == before, forked(), sep="\\n")
import tensorflow as tf
from tensorflow.keras import layers
print(layers.Dense(2)(tf.ones((1, 3))).shape)
"""


def run(code, **variables):
    command = [sys.executable, "-P", "-c", code]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def lines():
    done = run(AFTER_A_FIT)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_forked_child_works_or_says_what_to_use(lines):
    assert lines[:2] == ["1", "1"]
    assert "get_context('spawn')" in lines[3]


def test_settings_are_as_before(lines):
    assert lines[2] == "True"


def test_fits_that_overlap_give_blas_its_threads_back():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ExitStack() as first, ExitStack() as second:
        first.enter_context(one_blas_thread)
        second.enter_context(one_blas_thread)
        first.close()
        assert counts() == {1}
        second.close()
        assert counts() == {2}


def test_keras_works_after_a_fit(lines):
    assert lines[4] == "(1, 2)"


def test_a_fatal_error_while_tensorflow_loads_is_shown():
    code = "from discover_tf.runtime import tf_runtime; tf_runtime.start('cpu')"
    done = run(code, XLA_FLAGS="--xla_no_such_flag=1")
    assert done.returncode
    assert "xla_no_such_flag" in done.stderr


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_everything_pickles(clone):
    rng = np.random.default_rng(0)
    points = kd.ScatteredDataset.from_arrays(
        dict(zip("xt", rng.random((2, 9)), strict=True)), {"u": range(9)}
    )
    table = kd.TabularDataset([1, 2, 4], [3, 1, 4], units={"y": "m"})
    for data in (heat(units={"x": "m"}), points, table):
        twin = clone(data)
        np.testing.assert_equal(twin.__getstate__(), data.__getstate__())
        assert not (twin.X if data is table else twin.fields["u"]).flags.writeable
    model = clone(kd.Model(required_terms=["u_xx"], max_terms=1, verbose=False)).fit(heat())
    model.result_.equation.evaluate({"u_xx": np.ones(2)})
    result = clone(model).result_
    assert (str(result), result.config) == (str(model.result_), model.result_.config)
    assert clone(result.equation) == result.equation
    assert clone(result.simulate()).error < 0.01
