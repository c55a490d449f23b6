"""Creates the face model that a bundle's manifest selects."""

from collections.abc import Callable

from mien.bundle import Bundle
from mien.core.errors import MienError
from mien.measurement.descriptor_heads import DescriptorHeads
from mien.measurement.face_model import FaceModel
from mien.measurement.network_model import NetworkModel

_FACTORIES: dict[str, Callable[[Bundle], FaceModel]] = {
    "face_network": NetworkModel,
    "descriptor_heads": DescriptorHeads,
}


def create_face_model(bundle: Bundle) -> FaceModel:
    name = bundle.manifest.face_model
    if name not in _FACTORIES:
        raise MienError(f"bundle {bundle.manifest.version}: face_model must be one of {[*_FACTORIES]}, not {name!r}")
    return _FACTORIES[name](bundle)
