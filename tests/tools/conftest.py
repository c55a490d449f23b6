import itertools

import pytest

from mienctl.training.heads import gabor_svm, sift_mlp
from support.media import read_demo_images, write_video
from support.study import FRAME_COUNT, PEOPLE


@pytest.fixture
def shorten_training(monkeypatch):
    monkeypatch.setattr(sift_mlp, "_MIN_STEPS", 160)
    monkeypatch.setattr(gabor_svm, "_GRID", [1.0, 10.0])


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Each person has a calm clip and a happy one, with a new AU, a new gesture and a new emotion."""
    directory = tmp_path_factory.mktemp("study")
    images = read_demo_images(0, 40), read_demo_images(300, 340)  # no hand covers the face in these
    lines = ["video,person,labels,labels2,emotion,site"]
    for (i, person), smiles in itertools.product(enumerate(PEOPLE), (0, 1)):
        name = f"{i}-{smiles}"
        write_video(directory / f"{name}.mp4", images[smiles][4 * i :][:FRAME_COUNT])
        for coder, disagreement_frame in (("a", -1), ("b", 0)):
            codes = [
                f"{frame},{4 * (smiles ^ (frame == disagreement_frame))},{smiles},0,{smiles}"
                for frame in range(FRAME_COUNT)
            ]
            (directory / f"{name}{coder}.csv").write_text("\n".join(["frame,AU12,AU13_on,AU09,gesture_grin", *codes]))
        lines.append(f"{name}.mp4,{person},{name}a.csv,{name}b.csv,{'Delight' if smiles else 'neutral'},{'=ab'[i % 2]}")
    (directory / "STUDY.csv").write_text("\n".join(lines))
    return directory / "STUDY.csv"
