"""The original's finite differences in one, two and three dimensions, and its left sides."""

import numpy as np
import pytest
from conftest import REFERENCE, make_task, published

import discover_tf as kd
from discover_tf.program import Program

RECORDED = np.load(REFERENCE / "original/derivatives.npz")
ORIGINAL = kd.DiscoverConfig(stencils="original", weak_form=False)


def one_dimensional(x="d1_x"):
    coords = {"x": RECORDED[x], "t": np.arange(6) * RECORDED["d1_dt"]}
    return kd.PDEDataset.from_arrays(coords, {"u": RECORDED["d1_u"]})


def values(data, names):
    return make_task(data, ORIGINAL).space.values([Program.of(data.variables, names)])[0]


@pytest.mark.parametrize("token", ["diff", "diff2", "diff3", "diff4"])
def test_one_dimension_to_the_last_bit(token):
    ours = values(one_dimensional(), [token, "u1", "x1"])
    np.testing.assert_array_equal(ours, RECORDED[f"d1_{token}"])


def test_time_derivative():
    ours = make_task(one_dimensional(), ORIGINAL).space.runs[0].target
    np.testing.assert_allclose(ours, RECORDED["d1_ut"], rtol=1e-12)


def test_an_uneven_grid_is_refused_where_the_original_goes_wrong():
    with pytest.raises(kd.DiscoverError, match="unevenly spaced"):
        make_task(one_dimensional("d1_x_nonuniform"), ORIGINAL)


@pytest.mark.parametrize(
    "key",
    [
        *(f"d2_{token}_x{axis}" for token in ("Diff", "Diff2") for axis in (1, 2)),
        "d2_lap",
        *(f"d3_Diff_3_x{axis}" for axis in (1, 2, 3)),
        "d3_Diff2_3_x1",
        "d3_Diff2_3_x2",
        "d3_Diff2_3_x3_corrected",
    ],
)
def test_two_and_three_dimensions(key):
    prefix, _, operator = key.removesuffix("_corrected").partition("_")
    token, _, axis = operator.partition("_x")
    u = np.concatenate([RECORDED[f"{prefix}_u"]] * 2)  # the time stencil needs four slices
    space = {
        name: RECORDED[f"{prefix}_x{i}"] for i, name in zip(range(1, u.ndim), "xyz", strict=False)
    }
    data = kd.PDEDataset.from_arrays({"t": np.arange(len(u)), **space}, {"u": u})
    ours = values(data, [token, "u1", *([f"x{axis}"] if axis else [])])
    np.testing.assert_allclose(np.moveaxis(ours, -1, 0)[: len(u) // 2], RECORDED[key], 1e-12, 1e-12)


@pytest.mark.parametrize(
    ("name", "shape", "variance"),
    [
        ("chafee-infante", (301, 200), 32.10423373159053),
        ("burgers", (256, 201), 0.006825522512027384),
        ("kdv", (512, 201), 3.0286892161470957),
        ("pde-divide", (100, 251), 0.4527328370146391),
        ("pde-compound", (80, 251), 1.1848886913428254),
    ],
)
def test_the_papers_left_sides(name, shape, variance):
    target = make_task(published(name), kd.DiscoverConfig.paper_preset(name)).space.runs[0].target
    assert target.shape == shape
    assert target.var() == pytest.approx(variance, rel=1e-12)
