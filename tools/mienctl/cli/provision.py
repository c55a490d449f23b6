"""mienctl provision"""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from mien.cli.command_line import CommandLine, add_force_argument
from mienctl.cli.fleet_arguments import (
    BROKER_ARGUMENTS,
    add_broker_arguments,
    parse_device_name,
)

if TYPE_CHECKING:
    from mienctl.fleet.credentials import BrokerCredentials


def add_command(command_line: CommandLine) -> None:
    parser = command_line.add_command("provision", run, "write a device's settings to a flashed card")
    parser.add_argument("boot", type=Path, metavar="BOOT_DIRECTORY")
    parser.add_argument("--device", "--name", type=parse_device_name, metavar="NAME", help="the host name if omitted")
    add_broker_arguments(parser, "; built-in returns a device to its own broker")
    parser.add_argument("--username")
    parser.add_argument("--password-file", metavar="FILE")
    parser.add_argument("--trusted-key", action="append", metavar="F.pub", help="adds to the device's trusted keys")
    parser.add_argument("--source", metavar="S", help="the camera, if not the first one found")
    parser.add_argument(
        "--host", action="append", default=[], help="another name or IP address for the built-in broker's certificate"
    )
    parser.add_argument(
        "--credentials", type=Path, metavar="DIR", help="where the built-in broker's CA and accounts are kept"
    )
    parser.add_argument("--reset", action="store_true", help="discard the device's earlier settings")
    add_force_argument(parser)


def run(args: Namespace) -> None:
    from mien.core.broker_address import BrokerAddress
    from mienctl.fleet.provision import ProvisionOptions, provision_card

    values = {"device": args.device, "camera.source": args.source, "trusted_keys": args.trusted_key}
    values |= {f"mqtt.{name}": getattr(args, name) for name in (*BROKER_ARGUMENTS, "username", "password_file")}
    if args.broker == "built-in":
        values |= {"mqtt.broker": None, "built_in_broker.enabled": True}
    if args.reset:
        values["keep_settings"] = False
    requested = {key: value for key, value in values.items() if value is not None}
    options = ProvisionOptions(args.credentials, args.host, args.force)
    path, backup_path, credentials = provision_card(args.boot, requested, options)
    print(f"Wrote {path}. The next boot moves it off the card's unprotected partition.")
    if backup_path:
        print(f"The card's hand-written file is saved, with its comments, as {backup_path}.")
    if not args.reset:
        print("A device that was provisioned before keeps its trusted keys and every setting that was not given here.")
    if not (args.boot / "config.txt").exists():
        print(f"{args.boot} has no config.txt, so it may not be a card's boot partition.")
    if credentials:
        _print_credentials(credentials, args)
    elif args.broker and not BrokerAddress.parse(args.broker).uses_tls:
        print("That broker's URL is mqtt://, so passwords and events cross the network in clear text.")


def _print_credentials(credentials: "BrokerCredentials", args: Namespace) -> None:
    from urllib.parse import quote

    from mien.daemon.setup.broker import SUBSCRIBER_USERNAME
    from mienctl.fleet.credentials import ADMIN_FILE_NAME, AUTHORITY_FILE_NAME, SUBSCRIBER_FILE_NAME

    directory, host, accounts = credentials.directory, f"{credentials.host_name}.local", credentials.accounts
    admin_password = "PASSWORD" if args.password_file else quote(accounts.admin_password or "", safe="")
    print(f"""The device runs its own broker, with TLS on port 8883:
  administrator  mqtts://{quote(accounts.admin_username, safe="")}:{admin_password}@{host}
  subscriber     mqtts://{SUBSCRIBER_USERNAME}:{accounts.subscriber_password}@{host}
  CA file        {directory / AUTHORITY_FILE_NAME}
For mienctl: --config {directory / ADMIN_FILE_NAME}, or {SUBSCRIBER_FILE_NAME} beside it.
Home Assistant takes only one broker: to use its broker, provision with --broker URL instead.""")
    if not (args.broker or args.reset):
        print("A device that already uses another broker keeps it, unless you pass --broker built-in.")
        if not args.device:
            print("Without --device, a device that already has a name also keeps its accounts.")
