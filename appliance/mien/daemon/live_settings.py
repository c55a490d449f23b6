"""The event settings in effect: those of the config file, patched by request/settings."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec

from mien.bundle import Bundle
from mien.core.atomic_write import write_bytes_atomically
from mien.core.config import EVENT_TABLES, Config, FlatSettings, validate_settings
from mien.core.errors import MienError
from mien.core.event_settings import EventSettings
from mien.daemon.state_directory import get_state_directory
from mien.events.rules import EventRules
from mien.mqtt.payloads import SCHEMA, SettingsMessage, SettingsRequest
from mien.updates.model_store import ActiveModel

MAX_REQUEST_BYTES = 64 << 10


class _StoredPatch(msgspec.Struct):
    format: Literal[1]
    patch: FlatSettings
    """By dotted name. None, as an entry or as a field of a rule, deletes the config file's value."""


class LiveSettings:
    def __init__(self, configured: EventSettings, state_directory: Path, bundle: Bundle) -> None:
        self._path = state_directory / "settings.json"
        tables = msgspec.to_builtins(configured)
        self._configured = {f"{table}.{name}": value for table in EVENT_TABLES for name, value in tables[table].items()}
        self._patch: FlatSettings = {}
        self._read_error = None
        try:
            self._patch = msgspec.json.decode(self._path.read_bytes(), type=_StoredPatch).patch
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError) as error:
            self._read_error = f"{self._path} cannot be read, so the config file's settings apply: {error}"
        self.select_bundle(bundle)

    @property
    def warning(self) -> str | None:
        ignored = f"ignored: {'; '.join(self._errors.values())}" if self._errors else None
        return self._read_error or ignored

    def select_bundle(self, bundle: Bundle) -> None:
        """Entries that name a label which `bundle` lacks are ignored, and listed in `warning`."""
        self._bundle = bundle
        self.rules, self._errors = self._build_rules(self._patch)

    def apply_request(self, request: SettingsRequest) -> None:
        """Validate, store and apply. On MienError nothing changes."""
        patch, requested_keys = dict(self._patch), set()
        for table in EVENT_TABLES:
            entries = getattr(request, table)
            if entries is None:
                patch = {key: value for key, value in patch.items() if not key.startswith(f"{table}.")}
            for name, value in (entries or {}).items():
                requested_keys.add(key := f"{table}.{name}")
                patch[key] = self._compose_patches(key, patch, value)
        patch = {key: value for key, value in patch.items() if value is not None or key in self._configured}
        rules, errors = self._build_rules(patch)
        if new_errors := [text for key, text in errors.items() if key in requested_keys or key not in self._errors]:
            raise MienError("; ".join(new_errors))
        if patch != self._patch or self._read_error:
            try:
                write_bytes_atomically(self._path, msgspec.json.encode(_StoredPatch(1, patch)))
            except OSError as error:
                raise MienError(f"the settings cannot be stored, so they are unchanged: {error.strerror}") from error
        self._patch, self._read_error, self.rules, self._errors = patch, None, rules, errors

    def build_message(self) -> SettingsMessage:
        rules = zip(self.rules.labels, self.rules.label_rules, strict=True)
        thresholds = {label.name: rule.threshold for label, rule in rules}
        return SettingsMessage(SCHEMA, **msgspec.to_builtins(self.rules.settings), thresholds=thresholds)

    def _compose_patches(self, key: str, patch: FlatSettings, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        previous = patch.get(key, {})
        if previous is None and isinstance(self._configured[key], dict):  # the deleted fields stay deleted
            previous = dict.fromkeys(self._configured[key])
        return previous | value if isinstance(previous, dict) else value

    def _build_rules(self, patch: FlatSettings) -> tuple[EventRules, dict[str, str]]:
        """Return the rules of the valid entries, and the error of each other entry by dotted name."""
        values = dict(self._configured)
        for key, value in patch.items():
            base = values.pop(key, None)
            if value is not None:
                values[key] = base | value if isinstance(base, dict) and isinstance(value, dict) else value
        errors: dict[str, str] = {}
        while True:  # ignoring an expression can invalidate the rule for it
            try:
                return EventRules(self._bundle, validate_settings(values).event_settings), errors
            except MienError as error:
                invalid = {key: line for key in values if (line := _find_error_line(str(error), key))}
                if not invalid:
                    raise
                errors |= invalid
                values = {key: value for key, value in values.items() if key not in invalid}


def load_live_settings(config: Config, model: ActiveModel) -> LiveSettings:
    """Raises MienError if the config file names a label that the configured or built-in bundle lacks.

    A pushed bundle may drop a label, and that must not keep the daemon from starting.
    """
    if model.slot != "pushed" and not model.warning:
        EventRules(model.bundle, config.event_settings)
    return LiveSettings(config.event_settings, get_state_directory(config), model.bundle)


def _find_error_line(message: str, key: str) -> str | None:
    match = re.search(rf"^{re.escape(key)}: .*", message, re.MULTILINE)
    return match[0] if match else None
