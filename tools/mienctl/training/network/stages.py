"""The stages that train the face network. Each stores its result in a work directory, so a rerun resumes."""

import functools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.core.atomic_write import OutputFile
from mienctl.datasets.patterns import read_published_patterns
from mienctl.export.face_network import AUS
from mienctl.training.faces import SyntheticDataset, compute_mean_shape
from mienctl.training.network import pseudo_labels, real_faces, recipients, samples, zero_shot
from mienctl.training.network.level_calibration import calibrate_levels
from mienctl.training.network.occluders import draw_occluder
from mienctl.training.network.rendered_faces import generate_rendered_faces
from mienctl.training.network.samples import SampleTable, Source
from mienctl.training.network.teacher import predict_teacher_labels
from mienctl.training.network.textures import draw_collage, draw_texture
from mienctl.training.network.winks import compose_winks

Arrays = dict[str, Array]

_FRAME_STRIDE = 3
_RENDER_COUNT, _TRANSFER_COUNT, _SPRITE_COUNT = 21_500, 36_000, 4_000
_BATCH_SIZE, _STEP_COUNT = 96, 27_000


def _store_result(compute: Callable[["NetworkTraining"], Arrays]) -> Callable[["NetworkTraining"], Arrays]:
    @functools.wraps(compute)
    def load(training: "NetworkTraining") -> Arrays:
        path = training.work_directory / f"{compute.__name__.removeprefix('get_')}.npz"
        if path.exists():
            return dict(np.load(path))
        training.work_directory.mkdir(0o700, parents=True, exist_ok=True)
        arrays = compute(training)
        with OutputFile(path, mode=0o600).open_binary() as file:  # it may hold face images
            np.savez(file, allow_pickle=False, **arrays)
        training.report(f"Wrote {path}")
        return arrays

    return load


@dataclass
class NetworkTraining:
    data_directory: Path
    work_directory: Path
    get_mediapipe_command: Callable[[], list[str | Path]]
    """The command that starts a Python with mediapipe 0.10.21."""
    report: Callable[[str], None]
    seed: int = 0
    scale: float = 1.0
    """Multiplies the numbers of generated samples and of training steps."""
    teacher: Bundle = field(init=False)
    """Must be set before a stage that needs its labels."""

    @functools.cached_property
    def mean_shape(self) -> Array:
        return compute_mean_shape(self.data_directory)

    @functools.cached_property
    def files(self) -> list[real_faces.SourceFile]:
        return real_faces.list_source_files(self.data_directory, self.work_directory)

    @_store_result
    def get_meshes(self) -> Arrays:
        file_list, output = self.work_directory / "files.txt", self.work_directory / "meshes.partial.npz"
        file_list.write_text("\n".join(str(file.path) for file in self.files))
        script = Path(__file__).with_name("mesh_teacher_script.py")
        subprocess.run([*self.get_mediapipe_command(), script, file_list, output, str(_FRAME_STRIDE)], check=True)
        meshes = dict(np.load(output))
        output.unlink()
        return meshes

    @_store_result
    def get_real_crops(self) -> Arrays:
        return real_faces.crop_real_faces(self.files, self.get_meshes(), self.mean_shape)

    @_store_result
    def get_teacher_labels(self) -> Arrays:
        return predict_teacher_labels(self.teacher, self.get_real_crops())

    @_store_result
    def get_embeddings(self) -> Arrays:
        from mienctl.training.network.siglip import compute_embeddings  # imports PyTorch

        paths = [file.path for file in self.files if file.labels["source"] == Source.FAIRFACE]
        return compute_embeddings(paths, zero_shot.PROMPTS)

    def get_real_faces(self) -> SampleTable:
        real, labels, embeddings = self.get_real_crops(), self.get_teacher_labels(), self.get_embeddings()
        rows = real["source"] == Source.FAIRFACE
        real["emotions"][rows], real["visibility"][rows, 0] = zero_shot.label_photos(
            embeddings["photos"], embeddings["prompts"]
        )
        patterns = read_published_patterns(self.data_directory, AUS)
        pseudo_labels.label_real_faces(real, labels["levels"], labels["pose"], patterns)
        return real

    @_store_result
    def get_generated_faces(self) -> Arrays:
        real = self.get_real_faces()
        resting_rows = recipients.find_resting_rows(real)
        rendered = generate_rendered_faces(
            SyntheticDataset(self.data_directory, self.mean_shape, held_out=False),
            read_published_patterns(self.data_directory, AUS),
            recipients.select_recipients(real, resting_rows),
            self.mean_shape,
            self.scale_count(_RENDER_COUNT),
            self.seed,
        )
        transfers = recipients.transfer_crema_expressions(
            real, resting_rows, self.scale_count(_TRANSFER_COUNT), self.seed
        )
        photos = real["image"][real["source"] == Source.FAIRFACE]
        textures = [*self._draw_sprites(draw_texture), *self._draw_sprites(functools.partial(draw_collage, photos))]
        non_faces = samples.build_table([{"image": image, "source": Source.NON_FACE} for image in textures])
        return samples.concatenate_tables([rendered, transfers, non_faces])

    @_store_result
    def get_occluders(self) -> Arrays:
        return {"planes": self._draw_sprites(draw_occluder)}

    @_store_result
    def get_network_weights(self) -> Arrays:
        from mienctl.training.network import student  # imports PyTorch

        real, generated = self.get_real_faces(), self.get_generated_faces()
        pseudo_labels.label_transfers(generated, real)
        table = samples.concatenate_tables([real, generated, compose_winks(real)])
        schedule = np.linspace(0, 1, self.scale_count(_STEP_COUNT) + 2)[1:-1].tolist()
        weights = student.fit_student(
            table, self.get_occluders()["planes"], self.mean_shape, schedule, _BATCH_SIZE, self.seed, self.report
        )
        return calibrate_levels(weights, generated)

    def scale_count(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def _draw_sprites(self, draw: Callable[[np.random.Generator], Array]) -> Array:
        generators = np.random.default_rng(self.seed).spawn(self.scale_count(_SPRITE_COUNT))
        return np.array(Parallel(-1, batch_size=64)(map(delayed(draw), generators)))
