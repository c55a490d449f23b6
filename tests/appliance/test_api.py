import numpy as np
import pandas as pd
import pytest

import mien
from mien.cli.main import main
from support.media import SMILE_FRAME_INDEX, read_demo_image, read_demo_images


def test_data_frame_equals_the_frames_csv(smile_clip, tmp_path):
    main(["analyze", str(smile_clip), "-o", str(tmp_path / "frames.csv")])
    data_frame = mien.to_pandas(mien.Analyzer().file(smile_clip))
    pd.testing.assert_frame_equal(data_frame, pd.read_csv(tmp_path / "frames.csv"), check_dtype=False, atol=0.051)


def test_frames_and_image_find_a_smile():
    analyzer = mien.Analyzer()
    *_, last_observation = analyzer.frames((i / 24, image) for i, image in enumerate(read_demo_images(300, 330)))
    (photo_observation,) = analyzer.image(read_demo_image(SMILE_FRAME_INDEX))
    for face in (last_observation, photo_observation):
        assert face.aus["AU12"] > 2
        assert face.gestures["smile"] > 0.8
        assert max(face.emotions, key=face.emotions.get) == "joy"
    assert np.isnan(photo_observation.gestures["nod"])


def test_invalid_arguments_raise_clear_errors(tmp_path):
    analyzer, image = mien.Analyzer(), read_demo_image(SMILE_FRAME_INDEX)
    with pytest.raises(ValueError, match="uint8 BGR"):
        analyzer.image(image / 255)
    with pytest.raises(ValueError, match="must increase"):
        list(analyzer.frames([(1, image), (0, image)]))
    with pytest.raises(mien.MienError, match=r"gone\.mp4"):
        list(analyzer.file(tmp_path / "gone.mp4"))
