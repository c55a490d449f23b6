"""Writes MediaPipe's eye blendshapes for videos: `python SCRIPT MODEL.task OUTPUT.npz VIDEO...`.

It runs in an environment that has mediapipe and not mien. The output has `names`, and for the nth video `arr_n` of
shape (frames, names), with NaN where there is no face.
"""

import sys
from typing import Any

import cv2
import mediapipe as mp
import numpy as np

NAMES = [
    f"eye{action}{side}"
    for action in ("Blink", "LookIn", "LookOut", "LookUp", "LookDown")
    for side in ("Left", "Right")
]


def _read_blendshapes(model_path: str, video_path: str) -> Any:
    vision = mp.tasks.vision
    options = vision.FaceLandmarkerOptions(
        mp.tasks.BaseOptions(model_path), vision.RunningMode.VIDEO, output_face_blendshapes=True
    )
    capture, rows = cv2.VideoCapture(video_path), list[list[float]]()
    period_ms = 1000 / capture.get(cv2.CAP_PROP_FPS)
    with vision.FaceLandmarker.create_from_options(options) as landmarker:
        while (frame := capture.read())[0]:
            image = mp.Image(mp.ImageFormat.SRGB, cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB))
            faces = landmarker.detect_for_video(image, round(len(rows) * period_ms)).face_blendshapes
            scores = {category.category_name: category.score for category in faces[0]} if faces else {}
            rows.append([scores.get(name, np.nan) for name in NAMES])
    return np.array(rows)


if __name__ == "__main__":
    model, output, *videos = sys.argv[1:]
    np.savez(output, *(_read_blendshapes(model, video) for video in videos), names=NAMES)
