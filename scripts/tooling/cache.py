"""Files that are slow to fetch or build, kept between runs.

An entry appears whole or not at all, and is rebuilt when its key changes. Several processes may
ask for one entry at once: the first builds it while the others wait.
"""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
CACHE = Path(os.environ.get("REGCERT_CACHE") or TARGET / "cache").resolve()

Command = Sequence[str | Path]


class ScriptError(Exception):
    """A failure whose message is all that the user needs."""


def run(command: Command, cwd: Path | None = None) -> str:
    """Runs a command that must succeed, and returns its standard output."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, cwd=cwd, capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        raise ScriptError(f"{words[0]} is not installed; scripts/setup installs it") from None
    if done.returncode != 0:
        said = (done.stdout + done.stderr)[-3000:]
        raise ScriptError(f"`{shlex.join(words)}` ended with status {done.returncode}:\n{said}")
    return done.stdout


def exit_with(main: Callable[[], int]) -> None:
    """Runs a script's `main`, turning a `ScriptError` into its message and exit status 2."""
    try:
        sys.exit(main())
    except ScriptError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def digest(path: Path) -> str:
    """The hash of a file's content, for use in a key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entry(name: str, key: object, build: Callable[[Path], object]) -> Path:
    """The file or folder `name` in the cache, which `build` writes if `key` is new."""
    path = CACHE / name
    stamp = CACHE / "stamps" / name
    for folder in (path.parent, stamp.parent):
        folder.mkdir(parents=True, exist_ok=True)
    wanted = hashlib.sha256(repr(key).encode()).hexdigest()
    with stamp.open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.seek(0)
        if lock.read() == wanted and path.exists():
            return path
        lock.truncate(0)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".building-") as scratch:
            fresh = Path(scratch) / path.name
            build(fresh)
            if path.is_dir():
                shutil.rmtree(path)
            fresh.replace(path)
        lock.write(wanted)
    return path


def crate(name: str, version: str) -> Path:
    """The unpacked source of one version of a crate, fetched by cargo without its dependencies."""
    version = version.partition("+")[0]
    if not re.fullmatch(r"[\w-]+", name) or not re.fullmatch(r"\d+\.\d+\.\d+[\w.-]*", version):
        raise ScriptError(f"`{name} {version}` is not a crate's name and full version")

    def fetch(destination: Path) -> None:
        # Outside the checkout, or cargo would describe the workspace's own copy of the crate.
        with tempfile.TemporaryDirectory() as elsewhere:
            run(["cargo", "info", f"{name}@{version}"], cwd=Path(elsewhere))
        home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        for pattern in (f"{name}-{version}", f"{name}-{version}+*"):
            for folder in home.glob(f"registry/src/*/{pattern}"):
                shutil.copytree(folder, destination)
                return
        raise ScriptError(f"cargo did not unpack {name} {version} under {home}")

    return entry(f"crates/{name}-{version}", version, fetch)
