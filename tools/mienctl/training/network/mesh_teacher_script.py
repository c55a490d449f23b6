"""Runs MediaPipe's attention mesh on videos and photos: `python SCRIPT FILE_LIST OUTPUT.npz FRAME_STRIDE`.

It runs in an environment that has mediapipe 0.10.21 and not mien. The output has one row for each face found:
`file_index`, `frame_index` and `landmarks` (478, 3) in pixels.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh

_PADDING = 0.3
"""Border around a photo, as a fraction of its height. The detector misses faces that fill the image."""


def _find_landmarks(mesh: FaceMesh, bgr: Any, pass_count: int) -> Any:
    """Each further pass centres the mesh's crop on the previous result."""
    rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
    faces = [mesh.process(rgb).multi_face_landmarks for _ in range(pass_count)][-1]
    height, width = bgr.shape[:2]
    return faces and np.array([(p.x * width, p.y * height, p.z * width) for p in faces[0].landmark], np.float32)


def _label_file(mesh: FaceMesh, path: str, frame_stride: int) -> Iterator[tuple[int, Any]]:
    mesh.process(np.zeros((64, 64, 3), np.uint8))  # drops the track of the previous file
    if cv2.haveImageReader(path) and (photo := cv2.imread(path)) is not None:
        border = round(_PADDING * len(photo))
        padded = cv2.copyMakeBorder(photo, border, border, border, border, cv2.BORDER_REPLICATE)
        if (landmarks := _find_landmarks(mesh, padded, 2)) is not None:
            yield 0, landmarks - np.array([border, border, 0], np.float32)
        return
    capture, frame_index = cv2.VideoCapture(path), 0
    while capture.grab():
        if frame_index % frame_stride == 0:
            landmarks = _find_landmarks(mesh, capture.retrieve()[1], 1 if frame_index else 2)
            if landmarks is not None:
                yield frame_index, landmarks
        frame_index += 1


def main() -> None:
    file_list, output_path, frame_stride = sys.argv[1:]
    cv2.setNumThreads(1)
    with FaceMesh(refine_landmarks=True, min_detection_confidence=0.3) as mesh:
        rows = [
            (file_index, *row)
            for file_index, path in enumerate(Path(file_list).read_text().splitlines())
            for row in _label_file(mesh, path, int(frame_stride))
        ]
    file_indices, frame_indices, landmarks = zip(*rows, strict=True)
    np.savez(output_path, file_index=file_indices, frame_index=frame_indices, landmarks=landmarks)


if __name__ == "__main__":
    main()
