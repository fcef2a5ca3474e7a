"""The checks of an equation by short forecasts, and by its principal part."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import heat, published
from test_simulate import T, X, grid, law, with_field

import discover_tf as kd
from discover_tf.simulate.forecast import check_forecasts, is_well_posed
from discover_tf.task.pde.noise.smoothing import Smoothing


def passes(data, right, level=0.0):
    noise = None
    if level:
        smoothing = Smoothing(kd.add_noise(data, level), dict.fromkeys(data.fields, level))
        data, noise = smoothing.dataset, smoothing.draw(np.random.default_rng(1))
    found = check_forecasts(law(data, right), data, noise)
    return found.status != "blew up" and not found.error > 3 * found.spread + 0.1 * found.change


def is_told_apart(data, true, wrong, level=0.0):
    return passes(data, true, level) and not passes(data, wrong, level)


def porous(x, t):
    """Barenblatt's solution of u_t = (u u_x)_x, which is zero beyond its fronts."""
    return np.maximum(1 - x**2 / (6 * (t + 1) ** (2 / 3)), 0) / (t + 1) ** (1 / 3)


@pytest.mark.parametrize("level", [0, 0.01])
@pytest.mark.parametrize(
    ("name", "true", "wrong"),
    [
        ("burgers", "0.1*u_xx - u*u_x", "0.1*u_xx - 0.5*u_x"),
        ("kdv", "-0.0025*u_xxx - u*u_x", "-0.005*u_xxx - u*u_x"),
        ("chafee-infante", "u_xx - u + u^3", "u_xx + u"),
    ],
)
def test_published_laws_pass_and_others_do_not(name, true, wrong, level):
    assert is_told_apart(replace(published(name), periodic=frozenset()), true, wrong, level)


@pytest.mark.parametrize("level", [0.5, 2])
def test_heavy_noise_is_in_the_spread(level):
    assert passes(heat(), "0.103*u_xx", level)


def test_any_axes_offset_and_holes():
    x, t = 5 * np.linspace(1, 0.3, 90) ** 2, np.linspace(4, 0, 70)
    u = 300 + heat(x, t).fields["u"]
    u[np.random.default_rng(0).random(u.shape) < 0.05] = u[40:50] = u[:, 44] = np.nan
    data = kd.PDEDataset.from_arrays({"t": 1.7e9 + t, "x": x}, {"u": u.T})
    assert is_told_apart(data, "0.1*u_xx", "0.2*u_xx")


def test_waves_inputs_and_mixed_derivatives():
    coords = {"x": X, "t": 3 * T}
    wave = grid(coords, {"u": lambda x, t: np.sin(x - t)}, lhs="u_tt", periodic="x")
    assert is_told_apart(wave, "u_xx", "2*u_xx")
    pair = grid(coords, {"u": lambda x, t: np.sin(x - t), "v": lambda x, t: np.cos(x - t)})
    assert is_told_apart(pair, "v_xx", "0.5*v_xx", 0.01)
    assert is_told_apart(pair, "u_xxt - 2*u_x", "u_xxt - u_x")


@pytest.mark.parametrize("shape", [(5000,), (200, 150), (40, 30, 20)])
def test_a_large_grid_is_checked_in_part(shape):
    coords = {axis: np.linspace(0, 6, n) for axis, n in zip("xyz", shape, strict=False)}
    field = {"u": lambda *at: np.exp(-0.1 * len(shape) * at[-1]) * np.sin(sum(at[:-1]))}
    data = grid(coords | {"t": T[::2]}, field)
    right = " + ".join(f"u_{axis * 2}" for axis in coords)
    assert is_told_apart(data, f"0.1*({right})", f"0.3*({right})")


@pytest.mark.parametrize("level", [0, 0.01, 0.3])
@pytest.mark.parametrize("points", [40, 64, 200])
def test_shocks_and_fronts_are_not_blamed_on_the_law(points, level):
    coords = {"x": np.linspace(-4, 4, points), "t": T}
    standing = grid(coords, {"u": lambda x, t: np.where(x < 0, x + 4, x - 4) / (t + 2)})
    moving = grid(coords, {"u": lambda x, t: np.where(x < 0.5 * t, 1.0, 0.0)})
    assert passes(standing, "-u*u_x", level)
    assert passes(moving, "-u*u_x", level)
    assert passes(grid(coords, {"u": porous}), "u*u_xx + u_x^2", level)


@pytest.mark.parametrize("right", ["-0.1*u_xx", "20*u^3"])
def test_a_blow_up_is_reported(right):
    assert check_forecasts(law(heat(), right), heat(), None).status == "blew up"


def test_what_cannot_be_integrated_is_skipped():
    data = heat()
    for each, right in [
        (data, "u_xxt^2"),
        (data, "sqrt(u)"),
        (heat(X[:8]), "u_xx"),
        (with_field(data, np.ones(data.shape)), "u_xx"),
        (with_field(data, np.full(data.shape, np.nan)), "u_xx"),
    ]:
        assert check_forecasts(law(each, right), each, None).status == "skipped"
        assert is_well_posed(law(each, right), each)


@pytest.mark.parametrize(
    ("lhs", "right", "expected"),
    [
        ("u_t", "-u_xx - u_xxxx - u*u_x", True),
        ("u_t", "-u_xxx - u*u_x + u", True),
        ("u_t", "-u_x", True),
        ("u_t", "-v_xx - u^2*v", True),
        ("u_t", "u_xxt - u_x - u_xx", True),
        ("u_t", "u*u_xxx + u_x*u_xx", True),
        ("u_t", "sin(x)", True),
        ("u_tt", "u_xx + u - u_xt", True),
        ("u_tt", "u_xxt - u_xx", True),
        ("u_tt", "-u_xxxx - u_xx", True),
        ("u_t", "-0.01*u_xx", False),
        ("u_t", "u_xx + 0.001*u_xxxx", False),
        ("u_t", "u*u_xx", False),
        ("u_t", "u_xxx - u_xx", False),
        ("u_tt", "-u_xx", False),
        ("u_tt", "u_x", False),
    ],
)
def test_well_posedness(lhs, right, expected):
    fields = {"u": lambda x, t: np.sin(x - t), "v": lambda x, t: np.cos(x - t)}
    data = grid({"x": X, "t": T}, fields, lhs=lhs)
    assert is_well_posed(law(data, right), data) is expected


def test_well_posedness_in_every_direction_and_despite_noise():
    plane = grid({"x": X, "y": X, "t": T}, {"u": lambda x, y, t: np.sin(x + y - t)})
    assert is_well_posed(law(plane, "u_xx + u_yy + u_xy"), plane)
    assert not is_well_posed(law(plane, "u_xx + u_yy + 3*u_xy"), plane)
    noisy = kd.add_noise(grid({"x": np.linspace(-8, 8, 200), "t": T}, {"u": porous}), 0.2)
    assert is_well_posed(law(noisy, "u*u_xx + u_x^2"), noisy)
