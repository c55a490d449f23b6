"""Times MediaPipe: `python SCRIPT VIDEO_OR_PHOTO_DIRECTORY [MODEL]`, in an environment without mien."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import mediapipe as mp

_Detector = tuple[Any, Callable[[Any, int], bool]]
"""A task, and a function from an RGB image and its time in milliseconds to whether it has a face."""


def _create_face_landmarker(model_path: str, is_video: bool) -> _Detector:
    vision = mp.tasks.vision
    mode = vision.RunningMode.VIDEO if is_video else vision.RunningMode.IMAGE
    options = vision.FaceLandmarkerOptions(mp.tasks.BaseOptions(model_path), mode, output_face_blendshapes=True)
    task = vision.FaceLandmarker.create_from_options(options)

    def detect_face(rgb: Any, milliseconds: int) -> bool:
        image = mp.Image(mp.ImageFormat.SRGB, rgb)
        return bool((task.detect_for_video(image, milliseconds) if is_video else task.detect(image)).face_blendshapes)

    return task, detect_face


def _create_face_mesh(is_video: bool) -> _Detector:
    task = mp.solutions.face_mesh.FaceMesh(static_image_mode=not is_video)
    return task, lambda rgb, _: bool(task.process(rgb).multi_face_landmarks)


def _read_images(path: Path) -> Iterator[tuple[Any, int]]:
    if path.is_dir():
        yield from ((cv2.imread(str(photo)), 0) for photo in sorted(path.iterdir()))
        return
    capture, index = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]), 0
    period = 1000 / capture.get(cv2.CAP_PROP_FPS)
    while (frame := capture.read())[0]:
        yield frame[1], round(index * period)
        index += 1


def main(input_path: str, model_path: str = "") -> None:
    is_video = not Path(input_path).is_dir()
    task, detect_face = _create_face_landmarker(model_path, is_video) if model_path else _create_face_mesh(is_video)
    cv2.setNumThreads(1)
    start_time = time.process_time()
    found = [detect_face(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), ms) for bgr, ms in _read_images(Path(input_path))]
    seconds = time.process_time() - start_time
    task.close()
    print(json.dumps({"version": mp.__version__, "ms": 1000 * seconds / len(found), "faces": sum(found) / len(found)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
