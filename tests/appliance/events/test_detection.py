import itertools
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from mien.core.event_settings import EventSettings
from mien.core.results import FaceResult
from mien.events.detection import EventDetector
from mien.events.rules import EventRules
from support.tracks import compute_trapezoid, create_measurement, get_started_names, run_script


def detect_events(bundle, probabilities, fps=30):
    rules, measurement = EventRules(bundle), create_measurement(bundle, {}, np.random.default_rng(0))
    detector, events = EventDetector(rules, 0, {}), []
    context = SimpleNamespace(estimate_onset=lambda _: 0.0, explain_label=lambda _: None)
    for index, row in enumerate(np.broadcast_to(probabilities, (len(probabilities), len(rules.labels)))):
        events += detector.detect_events(index / fps, FaceResult(measurement, rules.labels, row), context, False)
    return events + detector.end_all_events(len(probabilities) / fps)


def test_probability_between_the_thresholds_gives_one_start_and_one_end(bundle):
    probabilities = np.r_[np.full(60, 0.9), np.random.default_rng(0).uniform(0.25, 0.9, 300), np.zeros(60)]
    assert len(detect_events(bundle, probabilities[:, None])) == 2 * len(EventRules(bundle).labels)


@pytest.mark.parametrize("seed", range(5))
def test_events_alternate_and_never_overlap_for_random_probabilities(bundle, seed):
    rng, labels = np.random.default_rng(seed), EventRules(bundle).labels
    runs = rng.choice([0, 0.5, 1, np.nan], (40, len(labels)))
    events = detect_events(bundle, np.repeat(runs, rng.integers(1, 60, 40), axis=0))
    assert [event.t for event in events] == sorted(event.t for event in events)
    assert all(0 <= event.probability <= 1 and event.onset <= event.t for event in events)
    for label in labels:
        label_events = [event for event in events if (event.kind, event.name) == label]
        assert [event.phase for event in label_events] == ["start", "end"] * (len(label_events) // 2)
        assert all(end.t <= start.onset for end, start in itertools.pairwise(label_events) if end.phase == "end")


def script_three_smiles(time):
    """A short strong smile, a long weak one, and a long strong one."""
    return {"AU12": sum(compute_trapezoid(time, *smile) for smile in ((1, 1.5, 4), (3, 4.5, 1.9), (8, 9.5, 4)))}


@pytest.mark.parametrize(
    ("rule", "expected_onsets"),
    [
        ({}, [1, 3, 8]),
        ({"threshold": 0.95}, [1, 8]),
        ({"min_duration": 1}, [3, 8]),
        ({"cooldown": 4}, [1, 8]),
        ({"enabled": False}, []),
    ],
)
@pytest.mark.parametrize("name", ["AU12", "au12", "au_AU12"])
def test_rule_selects_the_events(bundle, name, rule, expected_onsets):
    event_settings = msgspec.convert({"events": {name: rule}}, EventSettings)
    _, events = run_script(bundle, script_three_smiles, event_settings=event_settings, seconds=11)
    onsets = [event.onset for event in events if (event.name, event.phase) == ("AU12", "start")]
    assert onsets == pytest.approx(expected_onsets, abs=0.05)


def test_cooldown_outlasts_an_absence_of_the_face(bundle):
    event_settings = msgspec.convert({"events": {"AU12": {"cooldown": 30}}}, EventSettings)
    _, events = run_script(bundle, lambda t: None if 2 < t < 4 else {"AU12": 4}, event_settings=event_settings)
    assert get_started_names(events, "face") == ["present", "present"]
    assert get_started_names(events, "au") == ["AU12"]
