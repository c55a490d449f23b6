"""A face as a landmark model fitted it in one frame, and the interface of those models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from mien.core.arrays import Array
from mien.core.geometry import Box, Pose
from mien.sources.image import Image
from mien.tracking.region import Region

_OVERLAP_DISTANCE = 0.4
"""In face sizes."""


class FaceFit(ABC):
    """Positions are in image pixels. Values that are not needed in every frame are computed by methods."""

    region: Region
    """Where the face is, and so where to fit it in the next frame."""
    crop_transform: Array
    """Shape (2, 3): from `gray_crop` to the image."""
    gray_crop: Array
    confidence: float
    """The logit that this is a face."""
    is_occluded: bool = False

    @property
    @abstractmethod
    def pose(self) -> Pose: ...

    @property
    @abstractmethod
    def size(self) -> float:
        """The distance between the outer eye corners, corrected for pose."""

    @property
    @abstractmethod
    def signature(self) -> list[float]:
        """An appearance vector. Those of different people are typically 1 or more apart."""

    @property
    def pose_correction(self) -> tuple[float, float]:
        """Degrees to add to yaw and pitch, which are reliable only as an average over seconds."""
        return 0.0, 0.0

    @abstractmethod
    def compute_box(self) -> Box: ...

    @abstractmethod
    def compute_ear_center(self) -> tuple[float, float]: ...

    @abstractmethod
    def get_landmark_function(self) -> Callable[[], Array]:
        """A function that returns the (468, 3) landmarks, and keeps no image alive."""

    def overlaps(self, region: Region) -> bool:
        return self.region.compute_distance(region) < _OVERLAP_DISTANCE


class FaceFitter(Protocol):
    """A landmark model. Stateless, and shared by all streams."""

    confirmation_logit: float
    """The confidence that a new face needs if the detector is undecided."""
    retention_logit: float
    """The confidence that a tracked face must reach from time to time."""

    def fit_faces(self, image: Image, regions: Sequence[Region]) -> Sequence[FaceFit]:
        """One fit for each region, whether or not it contains a face."""


class Face(NamedTuple):
    id: int
    fit: FaceFit
    pose: Pose
    """The fit's pose with the averaged correction."""
