import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from conftest import coefficients, heat, make_task, published

import discover_tf as kd
from discover_tf.memory import Candidate, PriorityQueue, same_fit
from discover_tf.task.task import Scores
from discover_tf.train import Baseline, Search, select_elite

SMALL = kd.DiscoverConfig.chafee_preset(n_iterations=12)
ONE_CORE = """
import os
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
"""
HISTORIES = """
import discover_tf as kd
on_points = kd.DiscoverConfig.chafee_preset(weak_form=False)
histories = "".join(
    kd.Model(config=config, generations=count, verbose=False).fit(data).result_.history.to_csv()
    for config, count, data in [
        (None, 6, kd.load_dataset("demo-burgers")),
        (on_points, 12, kd.load_dataset("demo-chafee-infante")),
        (None, 6, kd.TabularDataset([1, 2, 4, 7], [3, 1, 4, 9])),
    ]
)
"""


def fit(config=SMALL, data=None, **fields):
    data = data or kd.load_dataset("demo-chafee-infante")
    return kd.Model(config=config.replace(**fields), verbose=False).fit(data).result_


def test_the_usage_example_of_kds_documentation():
    dataset = published("chafee-infante")
    model = kd.Model(
        algorithm="discover", generations=200, config=kd.DiscoverConfig.chafee_preset(seed=42)
    )
    model.fit(dataset)
    assert round(model.best_score_, 4) == 0.9548
    assert str(model.result_.equation) == "u_t = 0.9924 u_xx - 0.9792 u + 0.9926 u^3"
    assert len(model.result_.history) == 200
    assert model.result_.history.best_reward.is_monotonic_increasing


@pytest.mark.parametrize(
    ("name", "reward", "terms"),
    [
        ("chafee-infante", 0.96801, {"u_xx": 1.0002, "u": -1.0008, "u**3": 1.0004}),
        ("pde-compound", 0.98738, {"u*u_xx": 1.0004, "u_x**2": 1.0004}),
    ],
)
def test_paper_presets_end_where_the_original_does(name, reward, terms):
    result = fit(kd.DiscoverConfig.paper_preset(name), published(name))
    assert result.reward == pytest.approx(reward, abs=1e-5)
    assert coefficients(result.equation) == pytest.approx(terms, abs=1e-4)
    assert result.config.stencils == "original"


@pytest.mark.parametrize("weak_form", [False, True])
def test_history_is_the_same_with_a_cold_warm_or_evicting_cache(weak_form):
    data, config = kd.load_dataset("demo-chafee-infante"), SMALL.replace(weak_form=weak_form)
    roomy, cramped = make_task(data, config), make_task(data, config.replace(memory_budget_mb=0.2))
    histories = []
    for task in (roomy, roomy, cramped):
        search = Search(task, config)
        search.run()
        histories.append(pd.DataFrame(search.history))
    assert len(cramped.space.reduction.cache.entries) < len(roomy.space.reduction.cache.entries) / 3
    assert histories[0].equals(histories[1])
    assert histories[0].equals(histories[2])


def test_history_is_the_same_in_a_new_process_on_one_core():
    environment = os.environ | {"NUMBA_NUM_THREADS": "1", "PYTHONHASHSEED": "5"}
    command = [sys.executable, "-c", f"{ONE_CORE}{HISTORIES}print(histories)"]
    done, here = subprocess.run(command, env=environment, capture_output=True, text=True), {}
    exec(HISTORIES, here)
    assert (done.stderr, done.stdout.strip()) == ("", here["histories"].strip())


def test_two_searches_share_a_process():
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda seed: fit(seed=seed).history, (1, 2)))
    assert together[0].equals(fit(seed=1).history)
    assert not together[0].equals(together[1])


def test_training_raises_the_reward_and_a_zero_rate_does_not():
    trained, control = (fit(n_iterations=60, learning_rate=rate).history for rate in (0.0025, 0))
    assert trained.elite_mean_reward[-10:].mean() > control.elite_mean_reward[-10:].mean() + 0.02


def test_losses_in_the_history():
    first = fit(n_iterations=1).history.iloc[0]
    changed = fit(n_iterations=1, entropy_weight=0.06, pqt_weight=2, pqt_use_pg=False).history.iloc[
        0
    ]
    assert first.pqt_loss == changed.pg_loss == 0
    assert first.total_loss == pytest.approx(first.pg_loss + first.entropy_loss)
    assert changed.entropy_loss == pytest.approx(2 * first.entropy_loss)
    assert changed.pqt_loss > 0
    assert fit(n_iterations=1, entropy_gamma=1).history.entropy_loss[0] < first.entropy_loss


def test_training_on_the_queue_makes_its_programs_likely():
    history = fit(
        n_iterations=40, pqt_k=1, pqt_weight=1, pqt_batch_size=3, pqt_use_pg=False
    ).history
    assert history.pqt_loss.iloc[-1] < history.pqt_loss.iloc[-8] - 0.1


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"baseline": "R_e"}, [0.5, 0.7]),
        ({"baseline": "ewma_R"}, [0.6, 0.8]),
        ({"baseline": "ewma_R", "gamma": 0.75}, [0.6, 0.7]),
        ({"baseline": "ewma_R", "baseline_jumpstart": False}, [0.3, 0.65]),
        ({"baseline": "ewma_R_e"}, [0.5, 0.6]),
        ({"baseline": "combined"}, [0.6, 0.9]),
    ],
)
def test_baselines(fields, expected):
    baseline = Baseline(kd.DiscoverConfig(**fields))
    assert [baseline.update(0.5, 0.6), baseline.update(0.7, 1.0)] == pytest.approx(expected)


@pytest.mark.parametrize(("counts_invalid", "kept"), [(False, [0.9]), (True, [0.7, 0.7, 0.9])])
def test_the_quantile_rounds_up_and_keeps_ties(counts_invalid, kept):
    rewards = np.array([0, 0, 0, 0, 0, 0, 0.5, 0.7, 0.7, 0.9])
    config = kd.DiscoverConfig(epsilon=0.2, quantile_counts_invalid=counts_invalid)
    elite, quantile = select_elite(Scores(rewards > 0, rewards, None, None, None), config)
    assert (rewards[elite].tolist(), quantile) == (kept, kept[0])


def test_a_tie_within_rounding_goes_to_the_shorter_program():
    for gap in (4e-15, 7e-9):
        hall = PriorityQueue(5, same_fit)
        hall.push([Candidate((1,) * 14, 0.9 + gap, 0, 1), Candidate((1,) * 4, 0.9, 0, 1)])
        hall.push([Candidate((1,), 0.8999, 0, 1)])
        assert len(hall.winner().codes) == 4


def test_hall_of_fame_and_front():
    result = fit(hall_of_fame=7)
    rewards = [entry.reward for entry in result.hall_of_fame]
    assert rewards == sorted(rewards, reverse=True)
    assert len({str(entry.equation) for entry in result.hall_of_fame}) == 7
    front = result.pareto_front()
    assert all(a.complexity < b.complexity and a.loss > b.loss for a, b in pairwise(front))
    rescored = kd.score(kd.load_dataset("demo-chafee-infante"), [result.best.program.names], SMALL)
    # The answer's coefficients allow for a solver, so least squares fits a little better.
    assert -1e-12 < rescored.reward[0] - result.reward < 1e-4


@pytest.mark.parametrize(
    ("field", "value", "iterations"),
    [
        ("early_stopping_nmse", 1e-6, 1),
        ("patience", 3, 4),
        ("max_seconds", 1e-9, 1),
        ("n_iterations", 5, 5),
    ],
)
def test_limits(field, value, iterations):
    result = fit(data=heat(), **{field: value})
    assert (result.stop_reason, len(result.history)) == (field, iterations)


def test_dead_ends_are_reported(caplog):
    config = kd.DiscoverConfig(library={"operators": ["add", "diff"]}, min_length=5, n_iterations=3)
    with caplog.at_level(logging.WARNING):
        assert fit(config).history.n_dead_ends.sum() > 0
    assert caplog.text.count("no legal token") == 1
    with pytest.raises(kd.DiscoverError, match="16 of 16 draws with no legal token"):
        fit(config, library={"operators": ["diff"]})


def test_a_search_with_no_valid_draw_says_why():
    with pytest.raises(kd.DiscoverError, match=r"no draw was valid.*magnitude_filter"):
        data = heat(t=np.linspace(0, 1e-9, 12))
        data = kd.PDEDataset.from_arrays(
            {"x": data.coords["x"], "t": np.arange(12) * 1e60}, data.fields
        )
        fit(
            data=data,
            magnitude_filter=True,
            n_iterations=2,
            library=SMALL.library.replace(coord_vars=[]),
        )
