"""Fitting the tracker's tables and the neutral shape model."""

import numpy as np
from scipy.linalg import eigh
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge

from mien.core.arrays import Array
from mien.measurement.neutral_shape import NeutralShapeModel, compute_stable_features
from mien.tracking.identity import COLOR_FEATURE_COUNT, IdentityModel
from mien.tracking.pose import ShapeModel
from mienctl.training.faces import LONDON, POINTING, RENDER
from mienctl.training.samples import SampleTable

_SHAPE_SCALE = 30
"""Brings landmarks to about the spread of the other features, so that one penalty suits all."""
_REAL_POSE_WEIGHT = 20
_SIGNATURE_LENGTH = 20
_SAME_PERSON_DISTANCE = 5.2
"""Distance between images of one person, in standard deviations."""
_MAX_IDENTITIES = 4000
_STATIC_ILLUMINATION_FRACTION = 0.9
"""Fraction of the exposure and colour variation between renders that does not occur within one second."""


def fit_shape_model(mean_shape: Array, samples: SampleTable) -> ShapeModel:
    """Fits the pose correction on renders, whose pose is exact, and on the real heads of Pointing'04."""
    rows = samples["origin"] != LONDON
    x = samples["pose_features"][rows].astype(float)
    scale = np.r_[1, 1, 0, np.full(x.shape[1] - 3, _SHAPE_SCALE)]
    weights = np.where(samples["origin"][rows] == POINTING, _REAL_POSE_WEIGHT, 1)
    model = Ridge(300).fit(x * scale, samples["pose"][rows, :2], weights)
    correction = model.coef_ * scale
    correction[:, 2] = model.intercept_
    rendered = samples["origin"] == RENDER
    measured, true = samples["pose_features"][rendered, :2], samples["pose"][rendered, :2]
    return ShapeModel(mean_shape, correction, true.std(0) / measured.std(0))


def fit_identity_model(samples: SampleTable) -> IdentityModel:
    """Linear discriminant analysis, over people under changing expression, pose and light."""
    rows = samples["identity"] < _MAX_IDENTITIES
    x = samples["identity_features"][rows].astype(float)
    standard_deviation = x.std(0)
    identities, identity_indices = np.unique(samples["identity"][rows], return_inverse=True)
    centres = np.zeros((len(identities), x.shape[1]))
    np.add.at(centres, identity_indices, x / standard_deviation)
    centres /= np.bincount(identity_indices)[:, None]
    casts = np.zeros((3, x.shape[1]))
    casts[:, -COLOR_FEATURE_COUNT:] = (
        np.tile(np.eye(3), COLOR_FEATURE_COUNT // 3) / standard_deviation[-COLOR_FEATURE_COUNT:]
    )
    casts /= np.linalg.norm(casts, axis=1, keepdims=True)
    scatter = x / standard_deviation - centres[identity_indices]
    scatter -= _STATIC_ILLUMINATION_FRACTION * scatter @ casts.T @ casts
    within = np.cov(scatter, rowvar=False) + 0.01 * np.eye(x.shape[1])
    directions = eigh(np.cov(centres, rowvar=False), within)[1][:, -_SIGNATURE_LENGTH:]
    return IdentityModel(directions.T / standard_deviation / _SAME_PERSON_DISTANCE)


def fit_neutral_model(samples: SampleTable) -> NeutralShapeModel:
    """Baltrušaitis et al.'s model, fitted on neutral faces within 20 degrees of frontal."""
    is_neutral = (samples["levels"].max(1) == 0) & (np.abs(samples["pose"][:, :2]).max(1) <= 20)
    shapes = samples["shape"][is_neutral]
    pca = PCA(0.95, svd_solver="covariance_eigh")
    parameters = pca.fit_transform(shapes.reshape(len(shapes), -1).astype(float))
    regression = LinearRegression(fit_intercept=False).fit(
        [compute_stable_features(shape) for shape in shapes], parameters
    )
    return NeutralShapeModel(
        pca.mean_.reshape(-1, 3), pca.components_.reshape(pca.n_components_, -1, 3), regression.coef_
    )
