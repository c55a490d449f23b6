import functools
import io
import itertools
import shutil

import pytest

from mien.bundle import Bundle
from mien.core import atomic_write
from mien.updates import crash_counter, model_store
from mien.updates.model_store import ModelStore
from support.kills import run_until_line


@pytest.fixture(autouse=True)
def use_empty_bundles(monkeypatch):
    """These tests concern files, so a bundle is only a manifest and is never run."""
    monkeypatch.setattr(model_store, "preload_bundle", lambda bundle: bundle)
    monkeypatch.setattr(
        Bundle, "load", lambda path=None, load=Bundle.load: load(path) if path else create_empty_bundle("0.1")
    )


def create_empty_bundle(version, manifest=Bundle.load().manifest):  # noqa: B008
    return Bundle(manifest, {}).replace({}, version=version)


def install_version(store, version):
    store.install_bundle(data := create_empty_bundle(version).to_bytes(), Bundle.read(io.BytesIO(data), "update"))


@pytest.fixture
def state_directory(tmp_path):
    for version in "12":
        install_version(store := ModelStore(tmp_path / "state", None), version)
        store.mark_stopped()
    return tmp_path / "state"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "new_version"), [(lambda store: install_version(store, "3"), "3"), (ModelStore.roll_back, "1")]
)
def test_kill_at_any_line_leaves_the_old_or_the_new_bundle(state_directory, tmp_path, action, new_version):
    versions = []
    for line_count in itertools.count():
        store = ModelStore(copy := shutil.copytree(state_directory, tmp_path / str(line_count)), None)
        was_killed = run_until_line(
            line_count, functools.partial(action, store), [model_store, atomic_write, crash_counter]
        )
        model = ModelStore(copy, None).current
        assert model.warning is None
        versions.append(model.version)
        if not was_killed:
            break
    assert len(versions) > 30
    assert [version for version, _ in itertools.groupby(versions)] == ["2", new_version]


def test_corrupt_bundle_falls_back_to_the_previous_and_then_the_built_in(state_directory):
    for expected_version in ("1", "0.1"):
        (state_directory / "models" / f"{ModelStore(state_directory, None).current.sha256}.mien").write_bytes(
            b"corrupt"
        )
        model = ModelStore(state_directory, None).current
        assert (model.version, "damaged" in model.warning) == (expected_version, True)


def test_corrupt_index_falls_back_to_the_spare_and_then_the_built_in(state_directory):
    for name, expected_version in (("models.json", "1"), ("models.spare.json", "0.1")):
        (state_directory / name).write_bytes(b"\0\0")
        model = ModelStore(state_directory, None).current
        assert (model.version, "damaged" in model.warning) == (expected_version, True)


@pytest.mark.parametrize(("is_power_cut", "expected_version"), [(False, "1"), (True, "2")])
def test_crashes_revert_a_bundle_and_power_cuts_do_not(state_directory, monkeypatch, is_power_cut, expected_version):
    for start_index in range(crash_counter.MAX_CRASHES + 1):
        monkeypatch.setattr(crash_counter, "get_kernel_boot_id", functools.partial(str, start_index * is_power_cut))
        (store := ModelStore(state_directory, None)).mark_started()
    assert store.current.version == ModelStore(state_directory, None).current.version == expected_version


def test_two_bundles_are_kept_and_a_newly_configured_one_takes_precedence(state_directory, tmp_path):
    install_version(ModelStore(state_directory, None), "3")
    assert len(list((state_directory / "models").iterdir())) == 2
    (path := tmp_path / "own.mien").write_bytes(create_empty_bundle("1.5").to_bytes())
    store = ModelStore(state_directory, str(path))
    assert store.current.slot == "configured"
    install_version(store, "4")
    assert ModelStore(state_directory, str(path)).current.version == "4"
