"""Baum-Welch for a batch of discrete HMMs, with states constrained by labels."""

import numpy as np

from mien.core.arrays import Array


def run_baum_welch(
    symbols: Array, allowed: Array, transitions: Array, emissions: Array, iteration_count: int, pseudocount: float
) -> tuple[Array, Array, Array]:
    """New transitions and emissions, and each model's log likelihood before the last iteration.

    symbols      (steps, sequences, models); one past the last symbol is missing
    allowed      (steps, sequences, models, states)
    transitions  (models, from, to); zeros stay zero. A sequence begins just after the first state
    emissions    (models, symbols, states)
    """
    step_count, sequence_count, model_count, state_count = allowed.shape
    model_indices = np.arange(model_count)
    symbol_masks = [symbols == symbol for symbol in range(emissions.shape[1])]
    for _ in range(iteration_count):
        padded = np.concatenate([emissions, np.ones((model_count, 1, state_count))], axis=1).astype(np.float32)
        # A label that no path satisfies, such as a gesture at step 0, gets a small likelihood instead of zero.
        evidence = padded[model_indices, symbols] * np.where(allowed, np.float32(1), np.float32(1e-6))
        forward, scales = (
            np.zeros((step_count + 1, sequence_count, model_count, state_count)),
            np.empty((step_count, sequence_count, model_count, 1)),
        )
        forward[0, ..., 0] = 1
        for t in range(step_count):
            joint = _apply_transitions(forward[t], transitions) * evidence[t]
            scales[t] = joint.sum(-1, keepdims=True)
            forward[t + 1] = joint / scales[t]
        backward, transition_counts = np.ones((sequence_count, model_count, state_count)), np.zeros_like(transitions)
        for t in reversed(range(step_count)):
            weighted_backward = evidence[t] * backward / scales[t]
            is_observed = (symbols[t] < emissions.shape[1])[..., None]
            transition_counts += forward[t].transpose(1, 2, 0) @ (weighted_backward * is_observed).transpose(1, 0, 2)
            forward[t + 1] *= backward  # now the posterior
            backward = _apply_transitions(weighted_backward, transitions.transpose(0, 2, 1))
        transitions = _normalise_counts(transition_counts * transitions + pseudocount * (transitions > 0), 2)
        counts = np.stack([np.einsum("tnm,tnms->ms", mask, forward[1:]) for mask in symbol_masks], axis=1)
        emissions = _normalise_counts(counts + pseudocount, 1)
    return transitions, emissions, np.log(scales).sum((0, 1, 3))


def _apply_transitions(beliefs: Array, matrices: Array) -> Array:
    return (beliefs.transpose(1, 0, 2) @ matrices).transpose(1, 0, 2)


def _normalise_counts(counts: Array, axis: int) -> Array:
    return np.asarray(counts / counts.sum(axis, keepdims=True))
