"""mienctl bench"""

from argparse import Namespace
from pathlib import Path

from mien.cli.command_line import CommandLine, parse_positive_integer
from mien.core.errors import MienError, log_error


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("bench", run, "CPU time a frame, beside MediaPipe's")
    parser.add_argument(
        "video", nargs="?", type=Path, help="a video or a directory of photos; the demo clip at 640x480 if omitted"
    )
    parser.add_argument("--model", type=Path, metavar="BUNDLE")
    parser.add_argument(
        "--peer-model", type=Path, metavar="face_landmarker.task", help="downloaded from Google if omitted"
    )
    parser.add_argument(
        "--peer-python", type=Path, metavar="PYTHON", help="one that has mediapipe; installed in the cache if omitted"
    )
    parser.add_argument(
        "--face-mesh", action="store_true", help="also time MediaPipe 0.10.21's landmarks-only FaceMesh"
    )
    parser.add_argument(
        "--rounds", type=parse_positive_integer, default=5, metavar="N", help="the median of this many (%(default)s)"
    )


def run(args: Namespace) -> int:
    from mienctl.benchmarks.comparison import compare_speed
    from mienctl.benchmarks.peers import LEGACY_REQUIREMENT, download_peer_model, install_peer

    peers = {}
    try:
        model_path = args.peer_model or download_peer_model()
        peers["FaceLandmarker"] = [args.peer_python or install_peer("mediapipe"), model_path]
        if args.face_mesh:
            peers["FaceMesh"] = [install_peer(LEGACY_REQUIREMENT)]
    except MienError as error:  # mien's own figures are still measured
        log_error(f"a peer is not measured: {error}")
    print(compare_speed(args.video, args.model, peers, args.rounds))
    return 0 if len(peers) == 1 + args.face_mesh else 1
