import cv2

from mien.batch.discovery import expand_inputs
from support.media import create_gradient_image, write_video

JPEG = cv2.imencode(".jpg", create_gradient_image())[1].tobytes()


def find_names(directory):
    paths, errors = expand_inputs([directory])
    assert not errors
    return [str(path.relative_to(directory)) for path in paths]


def test_media_are_found_by_suffix_or_content(tmp_path):
    for name in ("a.JPG", "b.jfif", "c", ".hidden.jpg", "preview.THM"):
        (tmp_path / name).write_bytes(JPEG)
    write_video(tmp_path / "d.mp4", [create_gradient_image()]).rename(tmp_path / "d.bak")
    for name in ("notes.txt", "README", "study.csv", "data.bin"):
        (tmp_path / name).write_text("not media\n" * 100)
    assert find_names(tmp_path) == ["a.JPG", "b.jfif", "c", "d.bak"]


def test_symbolic_links_are_followed_once(tmp_path):
    root, elsewhere = tmp_path / "root", tmp_path / "elsewhere"
    for directory in (root / "real", elsewhere):
        directory.mkdir(parents=True)
        (directory / "photo.jpg").write_bytes(JPEG)
    for name, target in {"linked": elsewhere, "alias": root / "real", "real/loop": root, "parent": tmp_path}.items():
        (root / name).symlink_to(target)
    assert find_names(root) == ["linked/photo.jpg", "real/photo.jpg"]


def test_directory_without_inputs_is_an_error(tmp_path):
    assert expand_inputs([tmp_path]) == ([], [f"{tmp_path}: contains no videos, photos or frames CSVs"])
