"""The interface of a camera, or of a file that is played in its place."""

from abc import ABC, abstractmethod

from mien.core.config import CameraSettings
from mien.sources.frame import Frame
from mien.sources.image import Image


class Feed(ABC):
    def __init__(self, settings: CameraSettings, name: str) -> None:
        self.settings = settings
        self.name = name
        """Contains no password."""
        self.max_fps = settings.fps
        """A file ignores this and delivers every frame, so that its events match `mien analyze`."""
        self.error: str | None = None
        """Why there are no frames, as a predicate of `name`. None again once a frame arrives."""
        self.has_ended = False
        self.dropped_frame_count = 0
        self.capture_time = 0.0
        """Of the latest frame, in seconds of the monotonic clock."""

    @abstractmethod
    def read_frame(self, timeout: float) -> Frame | None:
        """Return the next frame, or None after `timeout` seconds."""

    @abstractmethod
    def release(self) -> None:
        """Close the camera until the next `read_frame`."""

    def _orient_image(self, image: Image) -> Image:
        return image.orient(self.settings.rotation, self.settings.mirror)
