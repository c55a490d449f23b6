"""The papers' face model: hand-crafted descriptors of the face mesh's crop, and a head graph for each AU."""

from collections.abc import Sequence

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.measurement.alignment import Alignment
from mien.measurement.face_model import Features
from mien.measurement.head_graphs import HeadGraphs
from mien.sources.image import Image
from mien.tracking.face import FaceFit
from mien.tracking.pose import ShapeModel


class DescriptorHeads:
    """A `FaceModel`."""

    def __init__(self, bundle: Bundle) -> None:
        self._alignment = Alignment(bundle.get_table("shape.msgpack", ShapeModel).mean)
        self._heads = HeadGraphs(bundle, {})
        self.requires_neutral_shape = "geometry" in self._heads.input_names

    def extract_features(self, fit: FaceFit, image: Image) -> Features:
        return self._alignment.extract_features(fit, image)

    def predict_outputs(self, batch: Sequence[Features]) -> Array:
        return self._heads.predict_outputs(batch)
