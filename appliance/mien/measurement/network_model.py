"""The default face model: the face network's own outputs, and any heads that a lab has trained beside them."""

from collections.abc import Sequence

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.measurement.alignment import Alignment
from mien.measurement.face_model import Features
from mien.measurement.head_graphs import HeadGraphs
from mien.sources.image import Image
from mien.tracking.face import FaceFit
from mien.tracking.face_network import GRAPH_MEMBER, TABLE_MEMBER, FaceNetworkTable, NetworkFit
from mien.tracking.pose import ShapeModel


class NetworkModel:
    """A `FaceModel`. Its features are the network's outputs under the graph's name, and `embedding`, a part of them.

    The features of the papers' heads are added only if the bundle has such a head.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._embedding_slice = slice(*bundle.get_table(TABLE_MEMBER, FaceNetworkTable).spans["embedding"])
        self._heads = HeadGraphs(bundle, {GRAPH_MEMBER: self._embedding_slice.stop})
        self.requires_neutral_shape = "geometry" in self._heads.input_names
        has_paper_heads = bool(self._heads.input_names - {"embedding", GRAPH_MEMBER})
        self._alignment = Alignment(bundle.get_table("shape.msgpack", ShapeModel).mean) if has_paper_heads else None

    def extract_features(self, fit: FaceFit, image: Image) -> Features:
        assert isinstance(fit, NetworkFit)
        features = {GRAPH_MEMBER: fit.outputs, "embedding": fit.outputs[self._embedding_slice]}
        return features | self._alignment.extract_features(fit, image) if self._alignment else features

    def predict_outputs(self, batch: Sequence[Features]) -> Array:
        return self._heads.predict_outputs(batch)
