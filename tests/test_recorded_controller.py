"""Logits, losses, gradients and the Adam step against the original's, with its weights loaded."""

import numpy as np
import pytest
from conftest import REFERENCE

import discover_tf as kd
from discover_tf.controller import Controller
from discover_tf.library import Library, Variables
from discover_tf.runtime.tf_runtime import tf


@pytest.fixture(scope="module", params=["plain", "attention"])
def theirs(request):
    return dict(np.load(REFERENCE / f"original/controller_{request.param}.npz"))


def flat(theirs, prefix, controller):
    names = (name.replace("lstm0", "lstm") for name in controller.network.weight_shapes)
    return np.concatenate([theirs[f"{prefix}_{name}"].ravel() for name in names])


@pytest.fixture
def controller(theirs):
    library = Library.of(Variables(("u",), ("x", "t")), theirs["token_names"].tolist())
    config = kd.DiscoverConfig.paper_preset("chafee-infante", attention="w0_attn_v" in theirs)
    controller = Controller(library, config, np.random.default_rng(0))
    controller.reset(flat(theirs, "w0", controller))
    return controller


def programs(theirs):
    return [row[:length] for row, length in zip(theirs["actions"], theirs["lengths"], strict=True)]


def test_observations_priors_and_logits(theirs, controller):
    learner, network = controller.learner, controller.network
    within = np.arange(theirs["actions"].shape[1]) < theirs["lengths"][:, None]
    tokens = np.full((learner.max_length, learner.lanes), -1)
    tokens[: within.shape[1]] = np.where(within, theirs["actions"], -1).T

    @tf.function(jit_compile=True, autograph=False)
    def replay(weights):
        return learner.replay(network.unflatten(weights), tf.constant(tokens))

    seen, weights = replay(controller.weights), network.unflatten(controller.weights)
    memory, logits = network.empty_memory(learner.lanes), []
    for observation in seen.observations[: within.shape[1]]:
        step_logits, memory = network.step(weights, observation, memory)
        logits.append(step_logits)

    for ours, key in ((seen.observations, "obs"), (seen.priors, "priors"), (logits, "logits_raw")):
        by_program = np.transpose(ours, (2, 0, 1))[:, : within.shape[1]]
        np.testing.assert_allclose(by_program[within], theirs[key][within], rtol=1e-6, atol=5e-6)


@pytest.mark.parametrize("copies", [1, 3])  # three copies overflow the lanes of one call
def test_losses_gradients_and_adam(theirs, controller, copies):
    advantages = np.tile(theirs["rewards"] - theirs["baseline"], copies)
    loss_weights = np.stack(np.broadcast_arrays(advantages, theirs["entropy_weight"]))
    loss_weights /= len(advantages)
    update = controller.update(programs(theirs) * copies, loss_weights)

    np.testing.assert_allclose(update.neglogp, np.tile(theirs["neglogp"], copies), rtol=1e-5)
    np.testing.assert_allclose(update.entropy, np.tile(theirs["entropy"], copies), rtol=1e-5)
    pg_loss, entropy_loss = loss_weights[0] @ update.neglogp, -loss_weights[1] @ update.entropy
    assert pg_loss == pytest.approx(theirs["pg_loss"], abs=1e-5)
    assert entropy_loss == pytest.approx(theirs["entropy_loss"], abs=1e-6)
    assert pg_loss + entropy_loss == pytest.approx(theirs["total_loss"], abs=1e-5)

    gradient = flat(theirs, "grad", controller)
    np.testing.assert_allclose(update.gradient, gradient, rtol=1e-4, atol=2e-6)
    # Adam's first step is the gradient's sign, so it magnifies the rounding of tiny entries.
    settled = (np.abs(gradient) > 1e-5) | (gradient == 0)
    stepped = flat(theirs, "w1", controller)
    np.testing.assert_allclose(np.asarray(controller.weights)[settled], stepped[settled], atol=2e-6)
