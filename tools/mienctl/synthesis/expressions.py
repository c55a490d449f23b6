"""Random AU combinations for renders. Intensity is 0 to 5, where 1 is FACS grade A and 5 is E."""

import numpy as np

from mienctl.export.face_network import AUS


def _parse_combinations(text: str) -> list[tuple[int, ...]]:
    """A combination that is listed twice has twice the sampling probability."""
    return [tuple(map(int, combination.split("+"))) for combination in text.split()]


_UPPER_FACE = _parse_combinations("1 2 1+2 1+2 1+2+5 1+4 1+4 1+2+4 1+2+4+5 4 4 4+7 4+5 4+5+7 4+6+7 5 7 6+7 45 45 4+45")
_LOWER_FACE = _parse_combinations(
    "9 9+10 9+17 10 10+16 10+17 11 11 11+15 12 12+26 12+10+16 12+14 12+24 14 14 14+24 15 15 15+17 16 16+26"
    " 17 17+24 17+23 18 18 18+26 20 20+16 20+26 23 23 23+24 24 26 26 28 28"
)
_WHOLE_FACE = _parse_combinations(
    "6+12 6+12 6+7+12+26 6+12+10+16 1+2+5+26 1+4+15+17 4+7+9+10 4+5+7+23 1+2+4+5+20+26 4+7+10+16+26"
)
_WHILE_SPEAKING = _parse_combinations("12 6+12 9+10 10 15 20")


def sample_intensities(rng: np.random.Generator, *, speaking: bool) -> dict[str, float]:
    """Intensity by AU name: co-occurring AUs with correlated intensities, plus low-intensity distractors."""
    combinations: list[tuple[int, ...]] = []
    if speaking:
        combinations += [_UPPER_FACE[rng.integers(len(_UPPER_FACE))]] * (rng.random() < 0.6)
        combinations += [_WHILE_SPEAKING[rng.integers(len(_WHILE_SPEAKING))]] * (rng.random() < 0.35)
    elif rng.random() < 0.2:
        combinations.append(_WHOLE_FACE[rng.integers(len(_WHOLE_FACE))])
    else:
        combinations += [
            candidates[rng.integers(len(candidates))]
            for candidates, probability in ((_UPPER_FACE, 0.65), (_LOWER_FACE, 0.7))
            if rng.random() < probability
        ]
    intensities = {str(au): rng.uniform(0.2, 0.9) for au in rng.choice(AUS, rng.poisson(0.5))}
    for group in combinations:
        strength = rng.uniform(1.8, 5)
        intensities |= {f"AU{n:02}": float(np.clip(strength + rng.normal(0, 0.6), 0.5, 5)) for n in group}
    if speaking:
        intensities["AU26"] = rng.uniform(0, 2.5)
    if intensities.get("AU45", 0) > 1 and rng.random() < 0.5:
        intensities["AU45"] = 5.0
    if intensities.get("AU12", 0) > 3.5:  # a strong AU12 always raises the cheeks
        intensities.setdefault("AU06", rng.uniform(0.3, 0.7) * intensities["AU12"])
    return intensities


def sample_speech_weights(rng: np.random.Generator) -> dict[str, float]:
    """Blendshape weights (0 to 1) for one frame of speech. FACS codes only AU25 and AU26 in it."""
    shapes = {"mouthLowerDown": rng.uniform(0, 0.35), "mouthShrugUpper": rng.uniform(0, 0.3)}
    if rng.random() < 0.4:
        return shapes | {"mouthFunnel": rng.uniform(0, 0.5), "mouthPucker": rng.uniform(0, 0.3)}
    return shapes | {"mouthStretch": rng.uniform(0, 0.3), "mouthSmile": rng.uniform(0, 0.1)}
