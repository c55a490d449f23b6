"""The weight of each evidence in each DBN, as in Baltrušaitis et al.'s Figure 3."""

import numpy as np

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.emotions.dbn import EmotionTables
from mien.emotions.evidence import SPEED_EVIDENCE, get_evidence_names

Weights = dict[str, dict[str, float]]


def compute_weights(bundle: Bundle, signals: Array) -> Weights:
    """By DBN and evidence, the log odds that it adds to a slice.

    For quantised evidence that is the third level and above against the first. For a signal it is two standard
    deviations of `signals` (samples, signals), which is the comparable step for a continuous input.
    """
    manifest, tables = bundle.manifest, bundle.get_table("emotions.msgpack", EmotionTables)
    log_ratios, names = tables.log_ratios.mean(0), get_evidence_names(manifest)
    gains = log_ratios[:, 2:].mean(1) - log_ratios[:, 0]
    if continuous := tables.signal_evidence:
        samples = np.ma.masked_invalid(signals[:, [*map(manifest.signals.index, continuous.names)]])
        deviations = np.ma.filled(samples.std(0), 0) if len(samples) else np.zeros(len(continuous.names))
        gains = np.vstack([gains * continuous.table_scale, 2 * deviations[:, None] * continuous.weights.mean(0)])
        names += continuous.names
    return {
        name: dict(zip(names, column.tolist(), strict=True))
        for name, column in zip(manifest.dbn_names, gains.T, strict=True)
    }


def average_weights(fold_weights: list[Weights], dbn_names: list[str]) -> Weights:
    """Evidence that no fold uses is left out."""
    averages = {}
    for name in dbn_names:
        if folds := [weights[name] for weights in fold_weights if name in weights]:
            used = dict.fromkeys(evidence for gains in folds for evidence, gain in gains.items() if gain)
            averages[name] = {
                evidence: float(np.mean([gains.get(evidence, 0) for gains in folds])) for evidence in used
            }
    return averages


def describe_head_speed_reliance(weights: Weights) -> str | None:
    """A warning if a head speed has the largest absolute weight in any DBN."""
    names = [
        name
        for name, gains in weights.items()
        if gains and max(gains, key=lambda evidence: abs(gains[evidence])) in SPEED_EVIDENCE
    ]
    if not names:
        return None
    return (
        f"Head speed outweighs every facial evidence in {len(names)} of {len(weights)} classes ({', '.join(names)}). "
        "The scores may not carry over to people who move their heads differently."
    )
