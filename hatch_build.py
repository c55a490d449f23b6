"""Builds the package's data: the default bundle, its self-test outputs, and the demo clip."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class DataHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        sys.path[:0] = [str(root / "appliance"), str(root / "tools")]
        from mien.updates.self_test import write_built_in_self_test
        from mienctl.export.package import write_package_data

        write_package_data(root / "models" / "default")
        write_built_in_self_test()
