"""Fetch JDKs and print where they are."""

from __future__ import annotations

import argparse
import sys

from . import MATRIX, FetchError, conda_versions, debug_dir, home


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.jdks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=MATRIX,
        metavar="NAME",
        help=f"conda-VERSION or debian-N (default: {' '.join(MATRIX)})",
    )
    parser.add_argument(
        "--debug", action="store_true", help="for debian-N, add a column: libjvm's DWARF folder"
    )
    parser.add_argument("--list-conda", action="store_true", help="list conda-forge's versions")
    args = parser.parse_args()

    if args.list_conda:
        try:
            print(*conda_versions(), sep="\n")
        except FetchError as error:
            print(error, file=sys.stderr)
            return 1
        return 0

    status = 0
    for name in args.names:
        try:
            paths = [home(name)]
            if args.debug and name.startswith("debian-"):
                paths.append(debug_dir(name))
            print(name, *paths, sep="\t", flush=True)
        except FetchError as error:  # one JDK that is gone should not hold back the others
            print(f"{name}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
