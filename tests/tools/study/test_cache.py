import os
import time

import pytest

from mienctl.cli.main import main
from mienctl.study.cache import TRACKS_FILE, FeatureCache, create_entry, touch_entry


def add_entry(directory, digit, age_days=0.0):
    with create_entry(path := directory / (str(digit) * 32)) as partial_path:
        (partial_path / TRACKS_FILE).write_bytes(bytes(1000))
    os.utime(path, (time.time() - 86_400 * age_days,) * 2)
    return path


def test_entries_are_private(tmp_path):
    add_entry(tmp_path / "cache", 1)
    assert [path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")] == [0, 0, 0]


def test_interrupted_entry_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), create_entry(tmp_path / "entry") as partial_path:
        (partial_path / TRACKS_FILE).touch()
        raise KeyboardInterrupt
    assert not [*tmp_path.iterdir()]


def test_expired_world_readable_and_least_recently_used_entries_are_evicted(tmp_path):
    reused, _oldest, recent, _expired, readable = (
        add_entry(tmp_path, digit, age) for digit, age in enumerate([9, 5, 1, 31, 0])
    )
    readable.chmod(0o755)
    touch_entry(reused)
    FeatureCache(tmp_path, 1).evict_entries()
    assert len([*tmp_path.iterdir()]) == 3
    FeatureCache(tmp_path, 2500 / (1 << 30)).evict_entries()
    assert set(tmp_path.iterdir()) == {reused, recent}


def test_clear_cache_deletes_entries_and_no_other_files(tmp_path):
    add_entry(tmp_path, 1).chmod(0o755)
    (tmp_path / "tmpabcd1234.partial/new").mkdir(parents=True)
    (tmp_path / "videos").mkdir()
    (tmp_path / "STUDY.csv").touch()
    assert main(["clear-cache", "--cache", str(tmp_path)]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["STUDY.csv", "videos"]
