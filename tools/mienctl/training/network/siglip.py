"""SigLIP's embeddings of photos and text prompts."""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from mien.core.arrays import Array
from mien.sources.files import read_frames

_MODEL_NAME = "google/siglip-base-patch16-224"
_BATCH_SIZE = 8


@torch.inference_mode()
def compute_embeddings(photo_paths: list[Path], prompts: list[str]) -> dict[str, Array]:
    """`photos` and `prompts`, each of shape (count, 768). The photos must be 224x224."""
    model, photos = AutoModel.from_pretrained(_MODEL_NAME).eval(), []
    for start in range(0, len(photo_paths), _BATCH_SIZE):
        bgr = [next(read_frames(path)).image.to_bgr_array() for path in photo_paths[start : start + _BATCH_SIZE]]
        pixels = torch.as_tensor(np.array(bgr)).permute(0, 3, 1, 2).flip(1) / 127.5 - 1
        photos.append(model.vision_model(pixel_values=pixels).pooler_output.numpy())
    tokens = AutoTokenizer.from_pretrained(_MODEL_NAME)(prompts, padding="max_length", return_tensors="pt")
    return {"photos": np.concatenate(photos), "prompts": model.text_model(**tokens).pooler_output.numpy()}
