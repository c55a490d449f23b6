"""mien check"""

from argparse import Namespace

from mien.cli.arguments import add_daemon_arguments, launch_active_release, load_config_from_arguments
from mien.cli.command_line import CommandLine
from mien.core.errors import MienError


def add_parser(command_line: CommandLine) -> None:
    parser = command_line.add_command(
        "check", run, "validate the config, then test the camera, broker, board and model"
    )
    add_daemon_arguments(parser)


def run(args: Namespace) -> int:
    launch_active_release(args)

    from mien.daemon.check import CHECKS

    config, exit_status = load_config_from_arguments(args), 0
    print("ok      config")
    for name, check in CHECKS.items():
        try:
            print(f"ok      {name}: {check(config)}", flush=True)
        except MienError as error:
            exit_status = 1
            print(f"FAILED  {name}: {error}", flush=True)
    return exit_status
