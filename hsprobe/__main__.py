"""Where the `hsprobe` program starts."""

import gc
import sys


def main() -> int:
    # Modules and records hold few cycles. The usual searches for them, and the last one as Python
    # exits, would add a tenth to a short command.
    gc.set_threshold(20_000)
    from hsprobe import cli

    status = cli.main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(main())
