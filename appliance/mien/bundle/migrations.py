"""Upgrades of stored tables to the current in-memory types. The stored members and their hashes never change."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mien.bundle.manifest import Manifest
from mien.bundle.tables import decode_array, encode_array

StoredTable = dict[str, Any]
"""A table as MessagePack decodes it without a type."""

_HEAD_SPEED_COUNT = 4


def _add_head_speed_evidence(table: StoredTable, manifest: Manifest) -> StoredTable:
    """Emotion tables from release 0.1.0 end before the head speeds, which get weight 0."""
    edges, log_ratios = decode_array(table["edges"]), decode_array(table["log_ratios"])
    if len(edges) != len(manifest.gestures) + len(manifest.aus):
        return table
    edges = np.pad(edges, ((0, _HEAD_SPEED_COUNT), (0, 0)), constant_values=np.inf)
    log_ratios = np.pad(log_ratios, ((0, 0), (0, _HEAD_SPEED_COUNT), (0, 0), (0, 0)))
    return table | {"edges": encode_array(edges), "log_ratios": encode_array(log_ratios)}


_MIGRATIONS: dict[str, list[Callable[[StoredTable, Manifest], StoredTable]]] = {
    "emotions.msgpack": [_add_head_speed_evidence],
}
"""By member name, oldest first. Each returns a table that is already current unchanged."""


def migrate_table(member_name: str, table: StoredTable, manifest: Manifest) -> StoredTable:
    for migration in _MIGRATIONS.get(member_name, []):
        table = migration(table, manifest)
    return table
