"""mien demo"""

from argparse import Namespace

from mien.cli.command_line import CommandLine


def add_parser(command_line: CommandLine) -> None:
    parser = command_line.add_command(
        "demo", run, "play a clip through the daemon and print what a subscriber receives"
    )
    parser.add_argument("--source", metavar="S", help="0 for the webcam, or a video")


def run(args: Namespace) -> None:
    import logging

    import msgspec

    from mien.core.resources import DEMO_CLIP
    from mien.daemon.demo import EVENT_TOPICS, run_demo
    from mien.daemon.journal import configure_logging
    from mien.mqtt.event_format import format_event
    from mien.mqtt.payloads import EventMessage

    def print_introduction(broker_url: str) -> None:
        print(f"Analyzing {'your source' if args.source else 'a 20 s clip: a woman weeps, then smiles'}. Ctrl-C stops.")
        print(f"A subscriber to {EVENT_TOPICS} on {broker_url} receives these; the first is also shown as JSON.\n")

    def print_event(event: EventMessage) -> None:
        if event.seq == 0:
            print(msgspec.json.encode(event).decode(), end="\n\n")
        print(format_event(event), flush=True)

    configure_logging(logging.WARNING)
    run_demo(args.source or str(DEMO_CLIP), print_introduction, print_event)
