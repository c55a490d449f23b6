"""mien preview"""

from argparse import Namespace

from mien.cli.arguments import add_camera_arguments, launch_active_release, load_config_from_arguments
from mien.cli.command_line import CommandLine


def add_parser(command_line: CommandLine) -> None:
    parser = command_line.add_command("preview", run, "serve a live camera page on loopback, for aiming")
    parser.add_argument("--port", type=int, default=8765, help="on loopback (%(default)s)")
    add_camera_arguments(parser)


def run(args: Namespace) -> None:
    launch_active_release(args)

    from mien.daemon.preview import serve_preview

    serve_preview(load_config_from_arguments(args), args.port, _print_address)


def _print_address(port: int, url: str) -> None:
    print(url)
    print(f"From another machine, first run: ssh -L {port}:127.0.0.1:{port} THIS_HOST", flush=True)
