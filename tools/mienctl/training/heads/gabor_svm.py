"""Baltrušaitis et al.'s detector: Gabor features of one patch, PCA and an RBF SVM for each AU."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, StratifiedKFold
from sklearn.svm import SVC

from mien.core.arrays import Array
from mienctl.export.graph import Graph
from mienctl.training.heads.base import (
    FittedHead,
    add_decision_function,
    fit_intensity_regression,
    sample_balanced_rows,
)
from mienctl.training.samples import SampleTable

_COMPONENT_COUNT = 45
_PCA_SAMPLE_COUNT = 3000
_MAX_PER_CLASS, _MAX_PER_CLASS_IN_SEARCH = 1000, 150
_GRID = [10.0**k for k in range(-3, 4)]
_FOLD_COUNT = 5


def fit_gabor_svm(train: SampleTable, _tune: SampleTable, aus: list[str], seed: int) -> FittedHead:
    rng = np.random.default_rng(seed)
    gabor = train["gabor"]
    pca_rows = rng.permutation(len(gabor))[:_PCA_SAMPLE_COUNT]
    pcas = [
        PCA(min(_COMPONENT_COUNT, len(pca_rows)), random_state=seed).fit(gabor[pca_rows, r].astype(np.float32))
        for r in range(gabor.shape[1])
    ]
    reduced = [pca.transform(gabor[:, r].astype(np.float32)) for r, pca in enumerate(pcas)]
    fitted = []
    for au in range(len(aus)):
        rows = sample_balanced_rows(train["present"][:, au], _MAX_PER_CLASS, rng)
        y = train["present"][rows, au].astype(int)
        # The paper assigns patches manually. Selecting by LDA accuracy extends to any AU.
        region = int(np.argmax([LinearDiscriminantAnalysis().fit(x[rows], y).score(x[rows], y) for x in reduced]))
        x = reduced[region]
        settings = _search_hyperparameters(x[rows], y, train["person"][rows], rng)
        svm = SVC(class_weight="balanced", **settings).fit(x[rows], y)
        fitted.append((region, svm, fit_intensity_regression(Ridge(0.1), x, train["levels"][:, [au]])))

    def add_to_graph(graph: Graph) -> tuple[str, str]:
        op = graph.op
        regions = {region for region, *_ in fitted}
        projections = {
            r: op("MatMul", op("Sub", op("Gather", "gabor", [r]), pcas[r].mean_), pcas[r].components_.T)
            for r in regions
        }
        levels = [op("Gemm", projections[region], *linear) for region, _, linear in fitted]
        scores = [add_decision_function(graph, svm, projections[region]) for region, svm, _ in fitted]
        return op("Concat", *levels, axis=1), op("Concat", *scores, axis=1)

    return FittedHead({"gabor": gabor.shape[1:]}, add_to_graph)


def _search_hyperparameters(x: Array, y: Array, people: Array, rng: np.random.Generator) -> dict[str, float]:
    """C and gamma by cross-validation, by person where enough people show the AU."""
    rows = sample_balanced_rows(y, _MAX_PER_CLASS_IN_SEARCH, rng)
    x, y, people = x[rows], y[rows], people[rows]
    by_person = min(len(set(people[y == label])) for label in (0, 1)) >= _FOLD_COUNT
    folds = list(
        StratifiedGroupKFold(_FOLD_COUNT).split(x, y, people) if by_person else StratifiedKFold(_FOLD_COUNT).split(x, y)
    )
    svm = SVC(class_weight="balanced")
    search = GridSearchCV(svm, {"C": _GRID, "gamma": _GRID}, scoring="balanced_accuracy", cv=folds, refit=False)
    return dict(search.fit(x, y).best_params_)
