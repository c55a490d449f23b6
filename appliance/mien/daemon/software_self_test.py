"""`mien run --self-test`: what a new release must pass, with the device's own config, before it is activated."""

import importlib
from importlib import metadata

from packaging.requirements import Requirement

from mien.bundle import Bundle
from mien.core.config import Config
from mien.core.errors import MienError
from mien.daemon.state_directory import get_state_directory
from mien.updates.model_store import ModelStore
from mien.updates.self_test import run_self_test
from mien.updates.signatures import load_public_keys


def run_software_self_test(config: Config) -> None:
    """Opens no camera or connection, and writes nothing."""
    _check_requirements()
    for module_name in ("mien.daemon.service", "mien.sources.cameras.capture"):
        importlib.import_module(module_name)
    load_public_keys(config.trusted_keys)
    models = ModelStore(get_state_directory(config), config.model)
    if models.has_load_failure:
        raise MienError("the device's pushed bundle cannot be loaded")
    run_self_test(models.current.bundle)
    if models.current.slot != "built-in":
        run_self_test(Bundle.load())


def _check_requirements() -> None:
    for requirement in map(Requirement, metadata.requires("mien") or []):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        installed = next((package.version for package in metadata.distributions(name=requirement.name)), None)
        if installed is None or not requirement.specifier.contains(installed, prereleases=True):
            raise MienError(
                f"it requires {requirement}, and the device has {installed or 'none'}; "
                "add that wheel with mienctl release"
            )
