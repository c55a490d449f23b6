"""`--stats` against an independent computation with pandas from the frames CSV and the events."""

import hashlib
import json

import cv2
import numpy as np
import pandas as pd
import pytest

import mien
from mien.cli.main import main
from mien.core.resources import DEFAULT_BUNDLE
from mien.outputs.provenance import read_provenance
from mienctl.benchmarks.conversation import simulate_conversation
from support.media import read_demo_image

FPS, SECONDS = 25, 50
INTERVALS = [(0, 12.5, "rest"), (10, 31, "=task"), (40, 45, "rest"), (60, 70, "after the end")]


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    directory = tmp_path_factory.mktemp("statistics")
    simulate_conversation(SECONDS, 2, FPS, seed=4).to_csv(directory / "input.csv", index=False)
    pd.DataFrame(INTERVALS, columns=["start", "end", "label"]).to_csv(directory / "intervals.csv", index=False)
    assert analyze(directory / "input.csv", "-o", directory / "frames.csv", "--events", directory / "events.jsonl") == 0
    return directory


def analyze(*arguments):
    return main(["analyze", *map(str, arguments)])


def compute_expected(frames, events, face, start, end):
    own = frames[frames.face == face].copy()
    own["head_speed"] = (
        np.sqrt((own[["yaw", "pitch", "roll"]].diff() ** 2).sum(axis=1)).where(own.frame.diff() == 1) / own.time.diff()
    )
    own = own[(own.time >= start) & (own.time < end)]
    expected = {("face", "duration"): len(own) / FPS}
    for column in own.filter(regex=r"^(AU\d\d|(gesture|emotion|state)_.*)$"):
        is_au, known_time = column.startswith("AU"), own[column].count() / FPS
        ends = events[
            (events.face == face)
            & (events.phase == "end")
            & ((events.name if is_au else events.kind + "_" + events.name) == column)
        ]
        started = ends[(ends.onset >= start) & (ends.onset < end)]
        overlap = (ends.t.clip(upper=end) - ends.onset.clip(lower=start)).clip(lower=0).sum()
        quantity = "intensity" if is_au else "probability"
        metrics = {
            "count": len(started) if known_time or len(started) else np.nan,
            "rate": 60 * len(started) / (known_time or np.nan),
            "duration": overlap if known_time or overlap else np.nan,
            "mean_duration": started.duration.mean(),
            f"mean_{quantity}": own[column].mean(),
            f"peak_{quantity}": own[column].max(),
            "known_time": known_time,
        }
        expected |= {(column, metric): value for metric, value in metrics.items()}
    expected["blink", "rate"] = expected["AU45", "rate"]
    for name, is_active in (("speaking", own.speaking == 1), ("attention", own.attention > 0.5)):
        expected[name, "duration"] = is_active.sum() / FPS if own[name].count() else np.nan
    for name in ("head_speed", "yaw", "valence", "arousal"):
        expected |= {
            (name, "mean"): own[name].mean(),
            (name, "standard_deviation"): own[name].std(),
            (name, "known_time"): own[name].count() / FPS,
        }
    return pd.Series(expected)


@pytest.mark.parametrize(
    ("options", "bounds"),
    [
        ([], [(0, 50)]),
        (["--bin", "15.2"], [(0, 15.2), (15.2, 30.4), (30.4, 45.6), (45.6, 50)]),
        (["--intervals", "intervals.csv"], [row[:2] for row in INTERVALS]),
    ],
)
def test_statistics_equal_pandas_and_the_python_interface(analysis, monkeypatch, options, bounds):
    monkeypatch.chdir(analysis)
    assert analyze("input.csv", "--stats", "stats.csv", *options) == 0
    statistics, frames = pd.read_csv("stats.csv"), pd.read_csv("frames.csv")
    events = pd.read_json("events.jsonl", lines=True, precise_float=True)
    assert [*statistics][:7] == ["source", "face", "bin_start", "bin_end", "name", "metric", "value"]
    assert statistics.query("name == 'gesture_smile' and metric == 'count'").value.sum() > 4
    assert frames.query("face >= 0").AU12.isna().any()
    groups = statistics.groupby(["face", "bin_start", "bin_end"])
    assert [*groups.groups] == [(face, *own) for face in (0, 1) for own in bounds]
    for key, rows in groups:
        expected = compute_expected(frames, events, *key)
        pd.testing.assert_series_equal(
            rows.set_index(["name", "metric"]).value[expected.index], expected, check_names=False, atol=1e-5
        )

    arguments = {"--bin": {"bin_seconds": 15.2}, "--intervals": {"intervals": "intervals.csv"}}.get(
        [*options, ""][0], {}
    )
    from_python = mien.compute_statistics(mien.read_frames("frames.csv"), mien.read_events("events.jsonl"), **arguments)
    if "intervals" in arguments:
        assert [*statistics][-1] == "interval"
        assert [*statistics.pop("interval").unique()] == ["rest", "'=task", "after the end"]
        assert [*from_python.pop("interval").unique()] == ["rest", "=task", "after the end"]
    pd.testing.assert_frame_equal(from_python, statistics, check_dtype=False, atol=1e-5)


def test_events_are_detected_from_a_dataframe(analysis):
    frames = mien.read_frames(analysis / "frames.csv")
    pd.testing.assert_frame_equal(mien.detect_events(frames), mien.read_events(analysis / "events.jsonl"))


def test_frames_saved_by_a_spreadsheet_read_the_same(analysis, tmp_path):
    frames = mien.read_frames(analysis / "frames.csv")[:40]
    (tmp_path / "frames.csv").write_text(
        "Pilot;;\n"
        + frames.copy().assign(notes="ok").rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    )
    pd.testing.assert_frame_equal(
        mien.read_frames(tmp_path / "frames.csv").drop(columns="zone"), frames.drop(columns="zone"), check_dtype=False
    )


@pytest.mark.parametrize(
    "text",
    [
        "start_frame,end_frame,label\n25,49,happy\n",
        "condition\t\t1.0\t2.0\t1.0\thappy\n",
        "Time offset (s),Behavior,Behavior type,Start (s),Stop (s)\n5,happy,STATE,6,7\n5,click,POINT,8,8\n",
    ],
)
def test_intervals_in_frames_and_from_elan_and_boris(analysis, tmp_path, text):
    (tmp_path / "intervals.txt").write_text(text)
    frames = mien.read_frames(analysis / "frames.csv")[:200]
    statistics = mien.compute_statistics(frames, intervals=tmp_path / "intervals.txt").query(
        "face == 0 and name == 'face'"
    )
    assert statistics[["bin_start", "bin_end", "value", "interval"]].to_numpy().tolist() == [[1, 2, 1, "happy"]]


def test_parquet_outputs_equal_the_text_outputs_and_all_have_provenance(smile_clip, tmp_path, bundle):
    names = {"-o": "frames.csv", "--summary": "summary.csv", "--stats": "stats.csv", "--events": "events.jsonl"}
    (tmp_path / "config.toml").write_text('[mqtt]\npassword = "secret"\n[analysis]\nmax_faces = 7\n')
    for suffix in ("", ".parquet", ".parquet"):
        outputs = (part for flag, name in names.items() for part in (flag, tmp_path / (name + suffix)))
        assert analyze(smile_clip, *outputs, "--config", tmp_path / "config.toml") == 0
    for name in names.values():
        read_text, read_parquet = (mien.read_events,) * 2 if name.endswith("jsonl") else (pd.read_csv, pd.read_parquet)
        text_table, parquet_table = (
            table.drop(columns=["because", "zone"], errors="ignore")
            for table in (read_text(tmp_path / name), read_parquet(tmp_path / f"{name}.parquet"))
        )
        pd.testing.assert_frame_equal(parquet_table, text_table, check_dtype=False)
        sidecar = (tmp_path / f"{name}.provenance.json").read_bytes()
        assert sidecar == read_provenance(tmp_path / f"{name}.parquet").to_json().encode()
    provenance = json.loads(sidecar)
    assert (provenance["mien_version"], provenance["bundle_version"]) == (mien.__version__, bundle.manifest.version)
    assert provenance["bundle_sha256"] == hashlib.sha256(DEFAULT_BUNDLE.read_bytes()).hexdigest()
    assert provenance["settings"]["analysis"]["max_faces"] == 7
    assert b"secret" not in sidecar


def test_photo_has_intensities_and_no_rates(tmp_path):
    cv2.imwrite(str(tmp_path / "photo.png"), read_demo_image(320))
    assert analyze(tmp_path / "photo.png", "--stats", tmp_path / "stats.csv") == 0
    values = pd.read_csv(tmp_path / "stats.csv").set_index(["name", "metric"]).value
    assert (values["AU12", "count"], values["AU12", "known_time"]) == (1, 0)
    assert values["AU12", "mean_intensity"] > 2
    assert np.isnan(values["AU12", "rate"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--bin", "5"], "need --stats"),
        (["--stats", "s.csv", "--bin", "0"], "at least 0.1 s"),
        (["--stats", "intervals.csv", "--intervals", "intervals.csv"], "is also an input"),
        (["--stats", "s.csv", "--intervals", "frames.csv"], "no header with start, end and label"),
    ],
)
def test_bad_options_are_refused_before_any_work(analysis, monkeypatch, capsys, options, message):
    monkeypatch.chdir(analysis)
    assert analyze("input.csv", *options) == 1
    assert message in capsys.readouterr().err
    assert not (analysis / "s.csv").exists()
