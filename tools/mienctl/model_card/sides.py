"""The left and right outputs, on renders of the held-out people. Each is one photo that shows one AU."""

from collections.abc import Iterator

import numpy as np

from mien.core.geometry import Pose
from mien.core.signals import LATERAL_SIGNALS
from mien.sources.image import Image
from mien.tracking.pose import ShapeModel
from mienctl.export.face_network import SIDED_AUS
from mienctl.model_card.runner import BundleRunner
from mienctl.model_card.tables import Row, Table, compute_mean, format_fraction
from mienctl.synthesis.camera import degrade_image
from mienctl.synthesis.renderer import Renderer
from mienctl.synthesis.wrinkles import generate_wrinkle_maps
from mienctl.training.faces import SyntheticDataset

_RENDER_COUNT, _LEVEL, _SEED = 60, 4.0, 2
_POSE_DEVIATIONS = 10, 7, 3


def measure_sides(runner: BundleRunner) -> Iterator[Table]:
    """Differences are left minus right, in levels."""
    mean_shape = runner.bundle.get_table("shape.msgpack", ShapeModel).mean
    dataset, rng = SyntheticDataset(runner.data_directory, mean_shape, held_out=True), np.random.default_rng(_SEED)
    wrinkles = generate_wrinkle_maps(rng)
    identities = [dataset.sample_identity(wrinkles, rng)[1] for _ in range(runner.max_item_count or _RENDER_COUNT)]

    def measure_differences(index: int, renderer: Renderer) -> Iterator[tuple[float, float]]:
        """The true and the measured difference for each identity."""
        for parameters in identities:
            pose = Pose(*rng.normal(0, _POSE_DEVIATIONS))
            render = renderer.render(parameters, {SIDED_AUS[index]: _LEVEL}, pose, rng)
            face = runner.measure_photo(Image.from_planes(degrade_image(render.image, rng)[0]))
            left, right = (runner.get_signals([face], name).item() for name in LATERAL_SIGNALS[2 * index :][:2])
            yield -np.diff(render.side_intensities[index]).item(), left - right

    one_sided, two_sided = (Renderer(dataset.model, unilateral_share=share) for share in (1, 0))
    rows: list[Row] = []
    for index, signal in enumerate(LATERAL_SIGNALS[::2]):
        true, measured = np.transpose([*measure_differences(index, one_sided)])
        two_sided_means = np.nanmean(np.abs([*measure_differences(index, two_sided)]), 0)
        signed = measured * np.sign(true)
        means = compute_mean(np.abs(true)), compute_mean(signed), *two_sided_means.tolist()
        rows.append((signal.removesuffix("_left"), format_fraction(signed > 0), *means))
    columns = ["one-sided AU", "side correct", "true difference", "measured", "two-sided AU: true", "measured"]
    yield Table("sides", columns, rows)
