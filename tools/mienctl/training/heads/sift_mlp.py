"""A multilayer perceptron on SIFT descriptors and shape, for all AUs at once."""

import numpy as np
import scipy.linalg
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor

from mien.core.arrays import Array
from mien.core.measurements import PRESENCE_INTENSITY
from mienctl.export.graph import Graph
from mienctl.training.heads.base import FittedHead, fit_intensity_regression
from mienctl.training.samples import SampleTable

_COMPONENTS_PER_LANDMARK = 16
_SHAPE_MODES, _SHAPE_WEIGHT = 80, 1.5
_HIDDEN_SIZES = (256, 128)
_EPOCHS, _MIN_STEPS, _BATCH_SIZE = 30, 600, 256
_NOISE, _DROPOUT = 1.1, 0.15
"""Input noise and landmark dropout regularise against the lower noise of renders."""
_LINEAR_WEIGHT = 0.25
"""Weight of a linear model, which responds to low intensities that the perceptron maps to 0."""


def fit_sift_mlp(train: SampleTable, _tune: SampleTable, _aus: list[str], seed: int) -> FittedHead:
    # Presence without intensity is fitted as a medium intensity; that output is then used only as a score.
    levels = np.where(np.isnan(train["levels"]), 2 * PRESENCE_INTENSITY * train["present"], train["levels"])
    means, projections, appearance = _reduce_sift(train["sift"], levels)
    shapes = train["shape"].reshape(len(levels), -1).astype(np.float32)
    pca = PCA(min(_SHAPE_MODES, len(shapes) - 1), svd_solver="covariance_eigh").fit(shapes)
    modes = pca.components_.T * _SHAPE_WEIGHT / np.sqrt(pca.explained_variance_ + 1e-8)
    x = np.hstack([appearance.reshape(len(levels), -1), (shapes - pca.mean_) @ modes], dtype=np.float32)
    weights, biases = fit_intensity_regression(Ridge(0.15 * len(x)), x, levels)
    # MLPRegressor cannot mask a missing label, so it is imputed with the linear prediction.
    targets = np.where(np.isnan(levels), (x @ weights + biases).clip(0, 5), levels).astype(np.float32)
    mlp = _fit_mlp(x, targets, len(means), seed)

    def add_to_graph(graph: Graph) -> tuple[str, str]:
        op = graph.op
        projected = op("MatMul", op("Unsqueeze", op("Sub", op("Sqrt", "sift"), means), [1]), projections)
        shape = op("MatMul", op("Sub", op("Reshape", "shape", [1, -1]), pca.mean_), modes)
        hidden = features = op("Concat", op("Reshape", projected, [1, -1]), shape, axis=1)
        *inner, last = zip(mlp.coefs_, mlp.intercepts_, strict=True)
        for layer in inner:
            hidden = op("Relu", op("Gemm", hidden, *layer))
        linear = op("Gemm", features, weights * _LINEAR_WEIGHT, biases * _LINEAR_WEIGHT)
        blended = op("Add", op("Gemm", hidden, *(part * (1 - _LINEAR_WEIGHT) for part in last)), linear)
        return blended, blended

    return FittedHead({name: train[name].shape[1:] for name in ("sift", "shape")}, add_to_graph)


def _reduce_sift(sift: Array, levels: Array) -> tuple[Array, Array, Array]:
    """Per landmark, the root-SIFT directions that covary most with the AUs: means, projections, features."""
    targets = np.nan_to_num((levels - np.nanmean(levels, 0)) / (np.nanstd(levels, 0) + 1e-6)).astype(np.float32)
    means, projections = [], []
    reduced = np.empty((*sift.shape[:2], _COMPONENTS_PER_LANDMARK), np.float32)
    for landmark in range(sift.shape[1]):
        x = np.sqrt(sift[:, landmark], dtype=np.float32)
        means.append(x.mean(0))
        x -= means[-1]
        covariance, between = (x.T @ other / len(x) for other in (x, targets))
        ridge = (0.3 * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
        objective = between @ between.T + 0.02 * covariance @ covariance / covariance.diagonal().mean() / 128
        directions = scipy.linalg.eigh(objective, covariance + ridge)[1][:, -_COMPONENTS_PER_LANDMARK:].astype(
            np.float32
        )
        projections.append(directions)
        reduced[:, landmark] = x @ directions
    return np.array(means), np.array(projections), reduced


def _fit_mlp(x: Array, targets: Array, landmark_count: int, seed: int) -> MLPRegressor:
    rng = np.random.default_rng(seed)
    batch = min(_BATCH_SIZE, len(x))
    mlp = MLPRegressor(hidden_layer_sizes=_HIDDEN_SIZES, alpha=0.02, batch_size=batch, shuffle=False, random_state=seed)
    noise = rng.standard_normal((4 * batch, x.shape[1]), np.float32) * np.float32(_NOISE)
    iteration_count = max(_EPOCHS * len(x) // batch, _MIN_STEPS) // 16
    for iteration in range(iteration_count):
        rows = rng.integers(len(x), size=16 * batch)
        noisy = x[rows]
        dropout_mask = (rng.random((len(rows), landmark_count)) > _DROPOUT) / np.float32(1 - _DROPOUT)
        noisy[:, : landmark_count * _COMPONENTS_PER_LANDMARK] *= np.repeat(
            dropout_mask, _COMPONENTS_PER_LANDMARK, axis=1
        )
        noisy += np.roll(noise, rng.integers(noise.size))[rng.integers(len(noise), size=len(rows))]
        mlp.partial_fit(noisy, targets[rows].squeeze(1) if targets.shape[1] == 1 else targets[rows])
        # scikit-learn has no schedule for Adam, so its step is lowered here.
        mlp._optimizer.learning_rate_init = 1.2e-3 * (1 - iteration / iteration_count)
    return mlp
