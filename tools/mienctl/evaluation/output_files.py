"""The files that an evaluation writes."""

import csv
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mien.core.atomic_write import OutputFile, match_file_start
from mien.core.labels import Label
from mien.core.tabular import escape_cell, escape_path
from mien.outputs.provenance import Provenance, is_provenance_file
from mienctl.evaluation.cross_validation import Evaluation
from mienctl.evaluation.report import render_report
from mienctl.evaluation.scoring import DEFAULT, NO_FACE, TRAINED

Row = tuple[str | float, ...]

_HEADERS = {
    "scores.csv": "level,name,metric,value",
    "folds.csv": "person,fold",
    "people.csv": "person,level,name,metric,value",
    "predictions.csv": "video,person,fold,emotion,predicted,default_predicted",
}


class EvaluationFiles:
    """Validates every output path on construction."""

    def __init__(self, directory: Path, input_paths: list[Path], *, force: bool) -> None:
        recognizers = {name: match_file_start(header.encode() + rb"[,\n]") for name, header in _HEADERS.items()}
        recognizers["report.html"] = match_file_start(rb"<!doctype html>.*<title>mien evaluation")
        recognizers["provenance.json"] = is_provenance_file
        self._outputs = {
            name: OutputFile(directory / name, input_paths=input_paths, force=force, is_replaceable=recognizer)
            for name, recognizer in recognizers.items()
        }

    def write_evaluation(
        self, study_name: str, evaluation: Evaluation, errors: list[str], provenance: Provenance
    ) -> None:
        page = render_report(study_name, evaluation, errors, provenance)
        fold_numbers = {person: number for number, fold in enumerate(evaluation.folds, 1) for person in sorted(fold)}
        person_rows = (
            (person, *label, metric, value)
            for person, scores in evaluation.scores.by_person.items()
            for (label, metric), value in scores.items()
        )
        self._write_table("scores.csv", (row for row in _generate_score_rows(evaluation) if not math.isnan(row[-1])))
        self._write_table("folds.csv", fold_numbers.items())
        self._write_table("people.csv", person_rows)
        self._write_table("predictions.csv", *_build_prediction_rows(evaluation, fold_numbers))
        self._outputs["report.html"].write_text(page)
        self._outputs["provenance.json"].write_text(provenance.to_json())

    def _write_table(self, name: str, rows: Iterable[Row], extra_columns: Iterable[str] = ()) -> None:
        def format_cell(value: str | float) -> str | float:
            return escape_cell(value) if isinstance(value, str) else "" if math.isnan(value) else round(value, 4)

        with self._outputs[name].open_text() as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([*_HEADERS[name].split(","), *extra_columns])
            writer.writerows(map(format_cell, row) for row in rows)


def _generate_score_rows(evaluation: Evaluation) -> Iterator[tuple[str, str, str, float]]:
    scores = evaluation.scores
    table = {Label("tracking", "all"): {(TRAINED, "untracked"): scores.untracked}, **scores.table}
    for (kind, name), row in table.items():
        for (source, metric), estimate in row.items():
            for suffix, value in zip(("", "_low", "_high"), (estimate.value, *estimate.interval), strict=True):
                yield kind, name, f"{'' if source == TRAINED else source + '_'}{metric}{suffix}", value
    yield from ((*label, "base_rate", rate) for label, rate in scores.base_rates.items())
    yield from ((*label, "left_out", 1) for label in scores.left_out)
    for label, effects in scores.effects.items():
        for effect in effects:
            yield *label, f"error_{effect.factor}", effect.log_odds
            yield *label, f"error_{effect.factor}_p", effect.p
    yield from (("confusion", *pair, count) for pair, count in sorted(scores.confusion.get(TRAINED, {}).items()))
    for dbn_name, gains in evaluation.weights.items():
        yield from (("weight", dbn_name, evidence, gain) for evidence, gain in gains.items())
    for (kind, metric), points in evaluation.learning_curve.items():
        yield from (("learning_curve", f"{kind}_{metric}", str(count), value) for count, value in points.items())


def _build_prediction_rows(evaluation: Evaluation, fold_numbers: dict[str, int]) -> tuple[list[Row], list[str]]:
    """A row for each session, and the names of the columns that depend on the study's labels."""
    clip_labels = sorted({session.row.emotion.name for session in evaluation.sessions if session.row.emotion})
    frame_labels = [*evaluation.scores.base_rates]
    rows: list[Row] = []
    for session, trained, default in zip(
        evaluation.sessions, evaluation.predictions[TRAINED], evaluation.predictions[DEFAULT], strict=True
    ):
        names = ["", "", ""]
        if session.row.emotion:
            names = [session.row.emotion.name, trained.clip_label or NO_FACE, default.clip_label or NO_FACE]
        values = [trained.clip_probability.get(name, math.nan) for name in clip_labels]
        for label in frame_labels:
            pairs = np.empty((2, 0))
            if label in trained.probability:
                pairs = np.array([session.codes.present[label][session.frames], trained.probability[label].round()])
            scored = pairs[:, np.isfinite(pairs).all(0)]
            values += scored.mean(1).tolist() if scored.size else [math.nan] * 2
        rows.append((escape_path(session.row.name), session.person, fold_numbers[session.person], *names, *values))
    columns = [f"{name}_probability" for name in clip_labels]
    return rows, columns + [f"{label.name}_{source}" for label in frame_labels for source in ("coded", "predicted")]
