"""mien run"""

from argparse import Namespace

from mien import __version__
from mien.cli.arguments import add_daemon_arguments, launch_active_release, load_config_from_arguments
from mien.cli.command_line import CommandLine
from mien.core.errors import MienError


def add_parser(command_line: CommandLine) -> None:
    parser = command_line.add_command("run", run, "analyze a camera and publish over MQTT")
    parser.add_argument("--loop", action="store_true", help="repeat a file indefinitely")
    parser.add_argument("--self-test", action="store_true", help="test this installation and the bundle, then exit")
    add_daemon_arguments(parser)


def run(args: Namespace) -> int:
    if args.self_test:
        from mien.daemon.software_self_test import run_software_self_test

        run_software_self_test(load_config_from_arguments(args))
        print(f"mien {__version__} passed its self-test")
        return 0

    import logging

    from mien.daemon.journal import configure_logging

    configure_logging()
    try:
        _run_daemon(args)
    except MienError as error:
        logging.getLogger(__name__).critical("%s", "; ".join(str(error).splitlines()))
        return 1
    return 0


def _run_daemon(args: Namespace) -> None:
    releases = launch_active_release(args, counts_crashes=True)

    from mien.daemon.service import Service
    from mien.updates.release_store import restart_process

    try:
        service = Service(load_config_from_arguments(args), loop=args.loop, arguments=args.command_arguments)
    except MienError:
        releases.mark_stopped()  # an invalid config is not a crash of the release
        raise
    service.run()
    if service.needs_restart:
        restart_process(args.command_arguments)
