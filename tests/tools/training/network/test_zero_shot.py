import numpy as np

from mienctl.training.network.samples import EMOTIONS
from mienctl.training.network.zero_shot import PROMPTS, label_photos


def test_photos_take_the_labels_of_the_nearest_prompts():
    prompts = np.eye(len(PROMPTS))
    words = ["smiling"] * 40 + ["calm"] * 45 + ["sad"] * 5 + ["angry"] * 4 + ["revolted", "scared", "amazed"] * 2
    photos = np.array([[float(f" {word} " in prompt) for prompt in PROMPTS] for word in words])
    photos[0, -3] = photos[1:, -1] = 1
    emotions, eye_visibility = label_photos(photos, prompts)
    expected = ["joy", "neutral", "sadness", "anger", "disgust", "fear", "surprise"]
    assert [EMOTIONS[index] for index in emotions[[0, 40, 85, 90, 94, 95, 96]].argmax(1)] == expected
    assert eye_visibility.tolist() == [0] + [1] * 99
