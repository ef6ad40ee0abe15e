"""Command-line options that several scripts take."""

import argparse
from collections.abc import Iterable


def add_list(
    parser: argparse.ArgumentParser,
    option: str,
    choices: Iterable[str],
    default: Iterable[str] | None = None,
) -> None:
    """Adds an option whose value is some of `choices`, between commas; by default all of them."""
    known = list(choices)
    chosen = known if default is None else list(default)

    def parse(text: str) -> list[str]:
        names = list(dict.fromkeys(text.split(",")))
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f"`{name}` is none of {', '.join(known)}")
        return names

    description = f"default: {', '.join(chosen)}"
    parser.add_argument(option, type=parse, default=chosen, metavar="A,B", help=description)
