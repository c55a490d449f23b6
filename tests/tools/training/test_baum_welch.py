import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from mien.gestures.hmm import STATE_COUNT, SYMBOL_COUNT, UNKNOWN_SYMBOL, GestureModels, GestureTables
from mienctl.training.baum_welch import run_baum_welch


def create_reference_hmm(transitions, emissions, **options):
    model = CategoricalHMM(STATE_COUNT, n_features=SYMBOL_COUNT, init_params="", **options)
    model.startprob_, model.transmat_, model.emissionprob_ = transitions[0], transitions, emissions.T
    return model


def sample_models(rng, count):
    return rng.dirichlet(np.ones(STATE_COUNT), (count, STATE_COUNT)), rng.dirichlet(
        np.ones(SYMBOL_COUNT), (count, STATE_COUNT)
    ).transpose(0, 2, 1)


@pytest.mark.parametrize("seed", range(3))
def test_forward_algorithm_matches_hmmlearn(seed):
    rng = np.random.default_rng(seed)
    transitions, emissions = sample_models(rng, 3)
    models, symbols = GestureModels(GestureTables([], transitions, emissions)), rng.integers(SYMBOL_COUNT, size=(25, 3))
    belief, first_cells = models.initial_belief, np.arange(3) * (SYMBOL_COUNT + 1)
    for step in range(len(symbols)):
        belief = models.advance_beliefs(belief, first_cells + symbols[step])
        for i in range(3):
            np.testing.assert_allclose(
                belief[i],
                create_reference_hmm(transitions[i], emissions[i]).predict_proba(symbols[: step + 1, [i]])[-1],
            )
    np.testing.assert_allclose(
        models.advance_beliefs(belief, first_cells + UNKNOWN_SYMBOL), np.einsum("gi,gij->gj", belief, transitions)
    )


def test_baum_welch_matches_hmmlearn():
    rng = np.random.default_rng(0)
    transitions, emissions = sample_models(rng, 1)
    transitions[0, 0] = [0, 1, 0, 0]  # hmmlearn does not count the move into the first step
    symbols, allowed = rng.integers(SYMBOL_COUNT, size=(40, 6, 1)), np.ones((40, 6, 1, STATE_COUNT), bool)
    reference, x = (
        create_reference_hmm(transitions[0], emissions[0], n_iter=5, tol=-np.inf, params="te"),
        symbols.T.reshape(-1, 1),
    )
    initial_likelihood = reference.score(x, [40] * 6)
    assert run_baum_welch(symbols, allowed, transitions, emissions, 1, 0)[2] == pytest.approx([initial_likelihood])
    result = run_baum_welch(symbols, allowed, transitions, emissions, 5, 0)
    reference.fit(x, [40] * 6)
    np.testing.assert_allclose(result[0][0], reference.transmat_, atol=1e-5)
    np.testing.assert_allclose(result[1][0], reference.emissionprob_.T, atol=1e-5)
    assert result[2] > initial_likelihood


def test_default_hmms_are_left_to_right(bundle):
    transitions = bundle.get_table("gestures.msgpack", GestureTables).transitions
    assert len(transitions) >= 23 + 3
    stroke_indices = [*map(bundle.manifest.gestures.index, ("nod", "shake"))]
    assert not np.triu(transitions[stroke_indices], 2).any()  # only sustained gestures may skip onset states
    assert not np.tril(transitions, -1)[..., 1:].any()
