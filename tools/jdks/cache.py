"""The cache folder, and the rule that an entry is either finished or absent."""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


class FetchError(RuntimeError):
    """A JDK could not be had. The message says why."""


def root() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("HSPROBE_JDK_CACHE") or base / "hsprobe-jdks").expanduser().resolve()


@contextmanager
def lock(key: str) -> Iterator[None]:
    """Exclude other processes and threads. The kernel frees the lock if its holder dies."""
    path = root() / "locks" / key
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def entry(key: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache folder `key`, first calling `fill` on it unless an earlier call finished.

    JDKs embed their own path, so they cannot be built aside and renamed. A marker written last
    does that job; it holds the path, so that a moved cache is fetched anew and not half used.
    """
    folder = root() / key
    marker = folder / ".complete"

    def finished() -> bool:
        return marker.is_file() and marker.read_bytes() == bytes(folder)

    if not finished():
        with lock(key.replace("/", "-")):
            if not finished():
                if folder.exists():
                    shutil.rmtree(folder)
                folder.parent.mkdir(parents=True, exist_ok=True)
                fill(folder)
                marker.write_bytes(bytes(folder))
    return folder


def require(program: str, remedy: str) -> None:
    if shutil.which(program) is None:
        raise FetchError(f"{program} is not on PATH: {remedy}")


def run(*argv: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Return a command's output, or raise FetchError with the end of what it said."""
    done = subprocess.run(
        argv,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        said = (done.stderr.strip() or done.stdout.strip())[-2000:]
        raise FetchError(f"`{' '.join(map(str, argv))}` exited with {done.returncode}:\n{said}")
    return done.stdout
