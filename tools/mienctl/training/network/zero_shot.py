"""Model-made labels for everyday photos, from the similarity of their SigLIP embeddings to text prompts."""

import numpy as np
from scipy.special import expit, softmax

from mien.core.arrays import Array
from mienctl.training.network.samples import EMOTIONS

_EXPRESSIONS = {
    "anger": ("an angry", "a furious", "a scowling"),
    "disgust": ("a disgusted", "a grimacing", "a revolted"),
    "fear": ("a frightened", "a scared", "a terrified"),
    "joy": ("a happy", "a smiling", "a laughing"),
    "sadness": ("a sad", "a crying", "a sorrowful"),
    "surprise": ("a surprised", "an astonished", "an amazed"),
    "neutral": ("a neutral", "a calm", "an expressionless"),
}
_TEMPLATES = (
    "a photo of {} face.",
    "a close-up of {} person.",
    "a man with {} expression.",
    "a woman with {} expression.",
)
_EYEWEAR = ("dark sunglasses", "clear eyeglasses", "no glasses")
PROMPTS = [
    *(template.format(word) for name in EMOTIONS for word in _EXPRESSIONS[name] for template in _TEMPLATES),
    *(f"a photo of a face with {eyewear}." for eyewear in _EYEWEAR),
]
_CLASS_SHARES = np.array([0.045, 0.025, 0.02, 0.38, 0.055, 0.025, 0.45])
"""The assumed frequencies of EMOTIONS in everyday photos. Prompts differ in their offsets, which these fix."""
_LOGIT_SCALE = 117.3
_SHARPENING = 1.5


def label_photos(photo_embeddings: Array, prompt_embeddings: Array) -> tuple[Array, Array]:
    """For each photo, a distribution over EMOTIONS and the visibility of the eyes: 1, 0, or NaN if unsure."""
    photos, prompts = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (photo_embeddings, prompt_embeddings))
    logits = _LOGIT_SCALE * photos @ prompts.T
    emotion_logits = _SHARPENING * logits[:, : -len(_EYEWEAR)].reshape(len(photos), len(EMOTIONS), -1).mean(2)
    for _ in range(50):
        emotion_logits += np.log(_CLASS_SHARES / softmax(emotion_logits, 1).mean(0))
    sunglasses = expit(logits[:, -3] - logits[:, -2:].max(1))
    return softmax(emotion_logits, 1), np.select([sunglasses > 0.9, sunglasses < 0.5], [0, 1], np.nan)
