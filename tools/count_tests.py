"""Adds up the XML logs of Check and pytest. A skipped test counts as a failed one."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from xml.etree import ElementTree


def outcomes(path: str) -> Iterator[bool]:
    log = ElementTree.parse(path)
    for test in log.iterfind(".//{*}test"):
        yield test.get("result") == "success"
    for test in log.iterfind(".//testcase"):
        yield not any(child.tag in ("failure", "error", "skipped") for child in test)


def main() -> int:
    results = [passed for path in sys.argv[1:] for passed in outcomes(path)]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
