"""Girard et al.'s error analysis: a logistic model of errors, with frames nested in people."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm
from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM

from mien.core.arrays import Array
from mienctl.study.sessions import Session

MAX_FRAMES = 8000
"""Neighbouring frames are correlated, so a random subsample is both faster and less overconfident."""
_MIN_CLASS_COUNT = 10
_MAX_GROUPS = 8


class Effect(NamedTuple):
    factor: str
    log_odds: float
    """Of an error, for one standard deviation or for belonging to the group."""
    standard_error: float
    p: float


def build_factor_table(sessions: list[Session]) -> pd.DataFrame:
    """A row for each tracked frame: absolute head angles, brightness, and the study's covariates."""
    head = np.abs(np.concatenate([session.get_column("head") for session in sessions])[:, :3])
    table = pd.DataFrame(head, columns=["yaw", "pitch", "roll"])
    table["brightness"] = np.concatenate([session.get_column("brightness") for session in sessions])
    covariates = pd.DataFrame([session.row.covariates for session in sessions], index=range(len(sessions)))
    parts = []
    for name, column in covariates.items():
        text = column.str.casefold().replace(["", "na", "n/a"], None)
        numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
        if numbers.notna().sum() == text.notna().sum():
            parts.append(numbers.fillna(numbers.mean()).rename(f"{name}_" if name in table else name))
        elif text.nunique() <= _MAX_GROUPS:  # a column with more values holds names or notes
            parts.append(pd.get_dummies(text.fillna("not given"), prefix=str(name), prefix_sep="=", drop_first=True))
    repeated = [
        part.loc[part.index.repeat([len(session.row_indices) for session in sessions])].reset_index(drop=True)
        for part in parts
    ]
    return pd.concat([table, *repeated], axis=1)


def estimate_effects(table: pd.DataFrame, person: Array, is_error: Array, seed: int) -> list[Effect]:
    """`person` and `is_error` have shape (frames,); NaN marks an unscored frame. Empty with too few errors."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(is_error)))[:MAX_FRAMES]
    person_dummies = pd.get_dummies(person[rows]).to_numpy(float)
    if min(is_error[rows].sum(), (1 - is_error[rows]).sum()) < _MIN_CLASS_COUNT or person_dummies.shape[1] < 2:
        return []
    varying = table.iloc[rows].loc[:, lambda part: part.nunique() > 1]
    scaled = [
        column if column.dtype == bool else (column - column.mean()) / column.std() for _, column in varying.items()
    ]
    design = np.column_stack([np.ones(len(rows)), *scaled]).astype(float)
    with warnings.catch_warnings(action="ignore"):
        model = BinomialBayesMixedGLM(is_error[rows], design, person_dummies, np.zeros(person_dummies.shape[1], int))
        # The variational fit underestimates standard errors, so they come from a Laplace approximation at its mean.
        fitted = model.fit_vb(
            mean=np.zeros(design.shape[1] + 1 + person_dummies.shape[1]),
            sd=np.full(design.shape[1] + 1 + person_dummies.shape[1], 0.5),
        )
    full_design = np.hstack([design, person_dummies])
    probability = expit(full_design @ np.r_[fitted.fe_mean, fitted.vc_mean])
    priors = np.r_[
        np.full(design.shape[1], model.fe_p**-2.0), np.full(person_dummies.shape[1], np.exp(-2 * fitted.vcp_mean[0]))
    ]
    errors = np.sqrt(
        np.diag(np.linalg.inv((full_design.T * probability * (1 - probability)) @ full_design + np.diag(priors)))
    )
    return [
        Effect(str(name), b, se, 2 * norm.sf(abs(b / se)))
        for name, b, se in zip(varying, fitted.fe_mean[1:], errors[1:], strict=False)
    ]
