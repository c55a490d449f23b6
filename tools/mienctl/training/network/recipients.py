"""Expression transfer from CREMA-D's actors, and the neutral faces that receive expressions."""

import numpy as np
from joblib import Parallel, delayed

from mien.core.arrays import Array
from mien.tracking import landmark_indices
from mienctl.training.network import samples
from mienctl.training.network.expression_transfer import CONTROL_POINTS, FaceCrop, transfer_expression
from mienctl.training.network.geometry import compute_rotations, measure_geometry
from mienctl.training.network.samples import EMOTIONS, SampleTable, Source

_NEUTRAL = EMOTIONS.index("neutral")
_FRAMES_PER_ACTOR = 4


def find_resting_rows(real: SampleTable) -> Array:
    """Indices of the rows with a frontal, neutral face, closed lips and open eyes; a few for each actor."""
    geometry = measure_geometry(real)
    eye_opening = np.minimum(geometry["left_eye_opening"], geometry["right_eye_opening"])
    is_candidate = (real["emotions"][:, _NEUTRAL] > 0.55) & (np.abs(real["mesh_pose"]) < [28, 20]).all(1)
    is_candidate &= real["visibility"][:, 0] == 1
    is_crema = real["source"] == Source.CREMA
    is_unsmiling = geometry["corner_height"] < np.quantile(geometry["corner_height"][is_candidate], 0.85)
    rows = [
        np.flatnonzero(is_candidate & ~is_crema & (geometry["lip_gap"] < 0.03) & (eye_opening > 0.055) & is_unsmiling)
    ]
    for actor in np.unique(real["identity"][is_candidate & is_crema]):
        own = np.flatnonzero(is_candidate & (real["identity"] == actor))
        distance = 2 * geometry["lip_gap"][own].clip(0) + sum(
            np.abs(values[own] - np.median(values[own]))
            for values in (3 * eye_opening, geometry["inner_brow_height"], geometry["mouth_width"])
        )
        rows.append(own[np.argsort(distance)[:_FRAMES_PER_ACTOR]])
    return np.concatenate(rows)


def get_face_crop(table: SampleTable, row: int) -> FaceCrop:
    return FaceCrop(table["image"][row], table["landmarks"][row, CONTROL_POINTS].astype(np.float32))


def get_recipient_labels(recipients: SampleTable, row: int) -> dict[str, Array]:
    """The columns that a transfer takes from its recipient. `recipient` is the row in the table of real faces."""
    return {name: recipients[name][row] for name in ("identity", "mesh_pose", "recipient")}


def select_recipients(real: SampleTable, resting_rows: Array) -> SampleTable:
    return samples.select_rows(real, resting_rows) | {"recipient": resting_rows}


def transfer_crema_expressions(real: SampleTable, resting_rows: Array, count: int, seed: int) -> SampleTable:
    """About `count` samples, each with `origin` set to the row of `real` whose expression it shows."""
    rng, recipients = np.random.default_rng(seed), select_recipients(real, resting_rows)
    actors = np.unique(recipients["identity"][recipients["source"] == Source.CREMA])
    is_frontal = (np.abs(real["mesh_pose"]) < 22).all(1)
    tasks = []
    for actor in actors:
        rows = rng.choice(np.flatnonzero((real["identity"] == actor) & is_frontal), count // len(actors))
        tasks.append(delayed(_transfer_actor)(samples.select_rows(real, rows), rows, recipients, seed))
    return samples.concatenate_tables(Parallel(-1)(tasks))


def _transfer_actor(expressive: SampleTable, origins: Array, recipients: SampleTable, seed: int) -> SampleTable:
    actor = expressive["identity"][0]
    rng, neutral_rows = np.random.default_rng([seed, actor]), np.flatnonzero(recipients["identity"] == actor)
    rotations, recipient_rotations = compute_rotations(expressive), compute_rotations(recipients)
    rows = []
    for index, origin in enumerate(origins):
        neutral, recipient = rng.choice(neutral_rows), int(rng.integers(len(recipient_rotations)))
        displacement = (
            expressive["landmarks"][index] @ rotations[index]
            - recipients["landmarks"][neutral] @ recipient_rotations[neutral]
        )
        displacement -= displacement[landmark_indices.RIGID].mean(0)
        landmarks = recipients["landmarks"][recipient] + displacement @ recipient_rotations[recipient].T
        faces = get_face_crop(expressive, index), get_face_crop(recipients, neutral)
        image = transfer_expression(*faces, get_face_crop(recipients, recipient), landmarks[CONTROL_POINTS])
        labels = {"source": Source.CREMA_TRANSFER, "origin": origin, "emotions": expressive["emotions"][index]}
        rows.append(get_recipient_labels(recipients, recipient) | labels | {"image": image, "landmarks": landmarks})
    return samples.build_table(rows)
