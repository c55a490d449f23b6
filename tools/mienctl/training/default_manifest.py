"""The default bundle's manifest: its version, credits, labels and AU parameters."""

from msgspec.structs import replace

from mien import __version__
from mien.bundle.manifest import FORMAT, ActionUnit, HeadOutput, Manifest
from mienctl.export.face_network import AUS
from mienctl.synthesis.behaviour import EMOTIONS, STATES
from mienctl.training.default_gestures import GESTURE_DEFINITIONS

VERSION = "0.3.0"
CREDITS = [
    "Face detector, and the face meshes that taught the landmarks: Google MediaPipe, Apache-2.0",
    "SigLIP, which labelled everyday photos: Zhai, Mustafa, Kolesnikov and Beyer (2023), Google, Apache-2.0",
    "CREMA-D: Cao, Cooper, Keutmann, Gur, Nenkova and Verma (2014), ODbL 1.0 and DbCL 1.0",
    "FairFace: Kärkkäinen and Joo (2021), CC BY 4.0",
    "ICT Face Model Light: USC Institute for Creative Technologies, MIT",
    "Face Research Lab London Set: DeBruine and Jones (2017), CC BY 4.0",
    "Pointing'04: Gourier, Hall and Crowley (2004), free for any purpose with this citation",
    "GRID corpus: Cooke, Barker, Cunningham and Shao (2006), CC BY 4.0",
    "Grammatical Facial Expressions: Freitas, Peres, Lima and Barbosa (2014), CC BY 4.0",
    "AU tables for emotions: collected by Snoek, Jack, Schyns and others (2023), BSD-3-Clause",
]
_REST_CEILINGS = dict.fromkeys(("AU01", "AU02", "AU04", "AU05", "AU07", "AU15", "AU17"), 1.9) | {"AU12": 1.1}
_DEFAULT_REST_CEILING = 1.5
_SMOOTHING, _BLINK_SMOOTHING, _CLOSURE_DURATION = 0.03, 0.01, 0.5
"""In seconds."""
_MIN_WIDTH, _MIN_EYELID_WIDTH = 30.0, 34.0
"""In pixels."""
_EYELID_AUS = ("AU05", "AU07", "AU45")


def build_manifest(action_units: list[ActionUnit]) -> Manifest:
    return Manifest(FORMAT, VERSION, __version__, action_units, [*GESTURE_DEFINITIONS], EMOTIONS, STATES, CREDITS)


def build_action_units(
    outputs: dict[str, HeadOutput], slopes: list[float], speech_allowances: dict[str, float]
) -> list[ActionUnit]:
    """AUS, and AU43 as a sustained AU45. `outputs` has the keys `<AU>` and `<AU>_presence`."""
    units = []
    for au, slope in zip(AUS, slopes, strict=True):
        unit = ActionUnit(
            au,
            outputs[f"{au}_presence"],
            outputs[au],
            round(slope, 2),
            _REST_CEILINGS.get(au, _DEFAULT_REST_CEILING),
            _SMOOTHING,
            speech_allowance=speech_allowances.get(au, 0.0),
            min_width=_MIN_EYELID_WIDTH if au in _EYELID_AUS else _MIN_WIDTH,
        )
        if au == "AU45":
            units.append(replace(unit, name="AU43", lasting=_CLOSURE_DURATION))
            unit.smoothing = _BLINK_SMOOTHING
        units.append(unit)
    return units
