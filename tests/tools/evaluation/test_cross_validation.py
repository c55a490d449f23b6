import itertools
import json

import pytest

from mien.emotions.evidence import SPEED_EVIDENCE
from mienctl.evaluation import cross_validation
from mienctl.evaluation.weights import describe_head_speed_reliance
from support.browser import open_page
from support.commands import read_rows
from support.study import FRAME_COUNT, PEOPLE, run_study_command

pytestmark = pytest.mark.usefixtures("shorten_training")


def test_evaluation_splits_by_person_and_writes_every_output(study, tmp_path, monkeypatch):
    splits, fit, predict_session = [], cross_validation.fit_study, cross_validation.predict_session

    def record_fit(base, train, tune, *arguments, **options):
        splits.append([{session.person for session in part} for part in (train, tune, [])])
        return fit(base, train, tune, *arguments, **options)

    def record_prediction(session, bundle, base):
        if bundle is not base:
            splits[-1][2].add(session.person)
        return predict_session(session, bundle, base)

    monkeypatch.setattr(cross_validation, "fit_study", record_fit)
    monkeypatch.setattr(cross_validation, "predict_session", record_prediction)
    assert run_study_command("evaluate", study, tmp_path) == 0
    assert all(all(parts) and sorted(itertools.chain(*parts)) == sorted(PEOPLE) for parts in splits)
    assert sorted(person for *_, test in splits for person in test) == sorted(PEOPLE)

    scores = {
        (row["level"], row["name"], row["metric"]): float(row["value"]) for row in read_rows(tmp_path / "scores.csv")
    }
    assert (
        min(scores["au", "AU12", metric] for metric in ("mcc", "f1", "auc", "icc", "intensity_icc", "default_auc"))
        > 0.9
    )
    assert scores["au", "AU12", "coders_mcc"] == pytest.approx(1 - 2 / FRAME_COUNT, abs=1e-3)
    assert (scores["emotion", "mean", "recall"], scores["emotion", "delight", "default_recall"]) == (1, 0)
    assert (scores["au", "AU09", "left_out"], scores["tracking", "all", "untracked"]) == (1, 0)
    assert scores["weight", "delight", "AU12"] > 0
    assert (scores["emotion", "mean", "precision"], scores["emotion", "mean", "chance_recall"]) == (1, 0.5)
    assert scores["au", "AU12", "chance_f1"] == scores["au", "AU12", "base_rate"] == 0.5
    curve = {metric: value for (level, name, metric), value in scores.items() if name == "au_mcc"}
    assert [*curve] == ["1", "2", "3"]
    assert curve["3"] == pytest.approx(scores["au", "mean", "mcc"], abs=1e-3)
    clips = read_rows(tmp_path / "predictions.csv")
    assert [row["predicted"] for row in clips] == [row["emotion"] for row in clips] == ["neutral", "delight"] * 4
    assert [round(float(row["AU12_predicted"])) for row in clips] == [0, 1] * 4
    assert [
        row["value"] for row in read_rows(tmp_path / "people.csv") if (row["name"], row["metric"]) == ("mean", "recall")
    ] == ["1.0"] * 4
    assert json.loads((tmp_path / "provenance.json").read_text())["settings"]["folds"] == 10
    assert "'=1+1" in [row["person"] for row in read_rows(tmp_path / "folds.csv")]
    with open_page((tmp_path / "report.html").as_uri()) as page:
        text = page.inner_text("body")
        assert all(
            part in text
            for part in (*PEOPLE, "AU09 (0.0%)", "Girard et al.", "Timeline", "Learning curve", "bundle_sha256")
        )
        assert page.locator("b").count() == 0
        assert page.evaluate("document.images.length > 6 && [...document.images].every(image => image.naturalWidth)")


def test_foreign_file_in_the_output_directory_is_not_overwritten(study, tmp_path):
    (tmp_path / "scores.csv").write_text("person,questionnaire")
    assert run_study_command("evaluate", study, tmp_path) == 1
    assert (tmp_path / "scores.csv").read_text() == "person,questionnaire"


def test_warning_names_the_classes_in_which_head_speed_has_the_top_weight():
    weights = {"joy": {"AU12": 2.0, SPEED_EVIDENCE[0]: 1.0}, "fear": {"AU05": 0.5, SPEED_EVIDENCE[1]: -1.0}}
    assert "1 of 2 classes (fear)" in describe_head_speed_reliance(weights)
    assert describe_head_speed_reliance({"joy": weights["joy"]}) is None
