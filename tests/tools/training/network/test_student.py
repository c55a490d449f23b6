import numpy as np
import pytest

from mien.bundle.session import OnnxSession
from mien.tracking.pose import ShapeModel
from mienctl.export.face_network import AUS, INPUT_SIZE, export_face_network
from mienctl.training.network import samples
from mienctl.training.network.occluders import draw_occluder

torch = pytest.importorskip("torch", reason="needs the extra `training`, which CI does not install")


def test_exported_graph_equals_the_pytorch_model():
    from mienctl.training.network.model import FaceNetwork

    faces, network = np.random.default_rng(0).integers(0, 256, (3, *INPUT_SIZE), np.uint8), FaceNetwork()
    images = torch.tensor(faces)[:, None] / 255
    network(images)  # moves the normalizations from their initial values
    expected = network.eval()(images)["levels"].detach().numpy()
    exported = export_face_network(
        network.export_weights() | {"shape_mean": np.zeros(1404), "shape_basis": np.zeros((56, 1404))}
    )
    (outputs,) = OnnxSession(exported.files["face.onnx"])(faces=faces)
    np.testing.assert_allclose(outputs[:, [exported.outputs[au][1] for au in AUS]], expected, atol=2e-3)


def test_augmented_landmarks_follow_the_image(bundle):
    from mienctl.training.network.augmentation import BatchSampler

    mean_shape = bundle.get_table("shape.msgpack", ShapeModel).mean
    landmarks = mean_shape - mean_shape.mean(0)
    x, y = samples.to_crop_pixels(landmarks[263]).round().astype(int)
    image = np.full((samples.CROP_SIZE,) * 2, 60, np.uint8)
    image[y - 3 : y + 4, x - 3 : x + 4] = 255
    table = samples.build_table([{"image": image, "landmarks": landmarks, "pose": (10, 0)}])
    torch.manual_seed(0)
    occluders = 0 * draw_occluder(np.random.default_rng(0))[None]
    batch = BatchSampler(table, occluders, mean_shape, "cpu").sample_batch(64)
    is_mirrored = batch["pose"][:, 0] < 0
    marked = torch.where(is_mirrored[:, None], batch["landmarks"][:, 33, :2], batch["landmarks"][:, 263, :2])
    peaks = torch.nn.functional.avg_pool2d(batch["image"], 7, 1, 3).flatten(1).argmax(1)
    found = (torch.stack([peaks % 96 - 47.5, peaks // 96 - 55.5], 1)) / 49
    assert 16 < is_mirrored.sum() < 48
    assert (found - marked).norm(dim=1).quantile(0.7) < 0.03
