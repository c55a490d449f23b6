"""Simulated degradations of a low-cost camera."""

import cv2
import numpy as np

from mien.core.arrays import Array, BgrArray


def sample_smooth_noise(rng: np.random.Generator, cell_count: int, size: int, channel_count: int = 1) -> Array:
    """Gaussian noise on a cell_count x cell_count grid, upsampled to shape (size, size[, channel_count])."""
    coarse = rng.standard_normal((cell_count, cell_count, channel_count), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def degrade_image(clean_image: Array, rng: np.random.Generator) -> tuple[BgrArray, float]:
    """Applies uneven illumination, exposure, colour cast, downsampling, blur, noise and JPEG compression.

    clean_image is square BGR, 0 to 255. Returns an image of the same shape, and the downsampling factor (0 to 1).
    """
    size = len(clean_image)
    illumination = np.exp(sample_smooth_noise(rng, int(rng.integers(2, 6)), size) * rng.uniform(0, 0.22))
    image: Array = cv2.multiply(clean_image.astype(np.float32), cv2.merge([illumination] * 3))
    reduced_size = round(size * min(1, np.exp(rng.uniform(np.log(0.35), 0.25))))
    image = cv2.resize(image, (reduced_size, reduced_size), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.3:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.0), sigmaY=rng.uniform(0.3, 1.0))
    gain = np.exp(rng.normal(0, 0.18) + rng.normal(0, 0.06, 3)) * (0.4 if rng.random() < 0.1 else 1)
    desaturation = 1.0 if rng.random() < 0.15 else rng.uniform(-0.2, 0.4)
    image = cv2.transform(image, (np.eye(3) * gain * (1 - desaturation) + desaturation * gain.mean() / 3) / 255)
    image = cv2.pow(np.clip(image, 0, 1), np.exp(rng.normal(0, 0.2))) * 255
    image = image + rng.standard_normal((reduced_size, reduced_size, 1), np.float32) * rng.exponential(1.8)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 96))]
    _, jpeg = cv2.imencode(".jpg", np.clip(image, 0, 255).astype(np.uint8), quality)
    decoded = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    assert decoded is not None
    return cv2.resize(decoded, (size, size)), reduced_size / size
