"""Builds the benchmarks that are written in Rust, each apart from the main workspace."""

import shutil
import subprocess
from pathlib import Path

from tooling.cache import ROOT, TARGET, ScriptError, crate

SOURCES = ROOT / "bench/regalloc2"
BUILD = TARGET / "regalloc2"
REGALLOC2 = "0.15.4"


def cargo(folder: Path, target: str, *arguments: str, profile: str = "release") -> Path:
    """Builds in one of the benchmark's workspaces, and returns the folder of the programs."""
    # The switch names this path, whatever the build folder is.
    original = ROOT / "target/regalloc2/original"
    if not original.exists():
        shutil.copytree(crate("regalloc2", REGALLOC2), original)
    command = ["cargo", "build", "--profile", profile, "--target-dir", str(BUILD / target)]
    command += arguments
    if subprocess.run(command, cwd=folder, check=False).returncode != 0:
        raise ScriptError(f"the build in {folder} failed")
    return BUILD / target / profile
