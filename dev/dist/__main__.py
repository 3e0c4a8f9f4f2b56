"""Build the provider for this machine's platform, as the files that registries and mirrors take."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dev.dist import CHECKOUT, BuildError, conda, pack, release, tree, wheels
from gcefleet.commands.install import mirror


def build(scratch: Path) -> Path:
    platform = mirror.platforms()[0]
    environment = conda.create(platform, scratch / "conda")
    tree.lay_out(scratch / "tree", environment, wheels.install(environment, scratch / "wheels"))
    archive = scratch / f"{release.STEM}_{platform}.zip"
    subprocess.run([*environment.python, pack.__file__, scratch / "tree", archive], check=True)
    return archive


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="make dist", description=__doc__)
    parser.add_argument("archives", nargs="*", type=Path, metavar="ARCHIVE", help="release these, and build nothing")
    parser.add_argument("--key", help="the GPG key that signs the checksums")
    parser.add_argument("--out", type=Path, default=CHECKOUT / "dist", help="the folder to write to (default: dist)")
    given = parser.parse_args(arguments)
    try:
        with tempfile.TemporaryDirectory(prefix="gcefleet-dist-") as scratch:
            files = release.write(given.out, given.archives or [build(Path(scratch))], given.key)
    except subprocess.CalledProcessError as failure:
        print(f"Error: {Path(failure.cmd[0]).name} failed, for the reason above.", file=sys.stderr)
        return 1
    except (BuildError, OSError) as failure:
        print(f"Error: {failure}", file=sys.stderr)
        return 1
    for file in files:
        print(f"{file.stat().st_size:>12,}  {file}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
