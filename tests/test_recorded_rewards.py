"""Rewards against those recorded from the original DISCOVER and from KD."""

import numpy as np
import pytest
from conftest import published, recorded

import discover_tf as kd

ORIGINAL_FILES = {
    "chafee-infante": "chafee-infante",
    "burgers": "Burgers",
    "kdv": "Kdv",
    "pde-divide": "PDE_divide",
    "pde-compound": "PDE_compound",
}


def scored(name, rows, config):
    frame = kd.score(published(name), [row["tokens"] for row in rows], config)
    return zip(rows, frame.itertuples(), strict=True)


@pytest.mark.parametrize("name", ORIGINAL_FILES)
def test_the_originals_validity_rewards_and_coefficients(name):
    rows = recorded(f"original/rewards_{ORIGINAL_FILES[name]}.jsonl")
    assert len(rows) == 458
    for row, ours in scored(name, rows, kd.DiscoverConfig.paper_preset(name)):
        assert ours.terms == row["terms"]
        if row["cond"] is None or row["cond_scaled"] < 1e8:
            assert ours.valid == row["valid"], (row, ours.reason)
            assert ours.valid or ours.reason
            if ours.valid:
                np.testing.assert_allclose(ours.coefficients, row["coefficients"], rtol=1e-6)
        elif ours.valid != row["valid"]:
            continue  # rank deficient: the original's verdict depends on its rounding
        assert abs(ours.reward - row["reward"]) < 1e-9, row


@pytest.mark.parametrize(
    ("name", "preset", "count"), [("chafee-infante", "chafee", 206), ("burgers", "burgers", 205)]
)
def test_kds_rewards_on_the_portable_rows(name, preset, count):
    rows = [row for row in recorded(f"kd/rewards_{preset}.jsonl") if row["portable"]]
    assert len(rows) == count
    for row, ours in scored(name, rows, kd.DiscoverConfig.preset(preset)):
        assert ours.valid, (row, ours.reason)
        assert abs(ours.reward - row["reward"]) < 1e-9, row
        if (row["cond"] or np.inf) < 1e8:
            np.testing.assert_allclose(ours.coefficients, row["coefficients"], 1e-6, 1e-10)


def test_kds_magnitude_filter():
    rows = [row for row in recorded("kd/rewards_chafee.jsonl") if (row["cond"] or np.inf) < 1e8]
    config = kd.DiscoverConfig.chafee_preset(magnitude_filter=True)
    verdicts = [
        (row["magnitude_ok"], ours.valid) for row, ours in scored("chafee-infante", rows, config)
    ]
    assert set(verdicts) == {(True, True), (False, False)}


def test_kds_preset_takes_every_second_point_of_kdv():
    program = ["add", "mul", "u", "diff_x", "u", "diff3_x", "u"]
    frame = kd.score(published("kdv"), [program], kd.DiscoverConfig.burgers_preset())
    assert frame.reward[0] == pytest.approx(0.947324, abs=1e-6)
