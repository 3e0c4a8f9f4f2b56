"""List what official releases have on our types and we lack, with a first draft of each declaration."""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from dev.upstream.declarations import draft
from dev.upstream.releases import Fields, InputError, Release, Types, download, releases_in, types_of
from gcefleet.commands.schema.dump import dump
from gcefleet.commands.schema.format import Mode
from gcefleet.compute.catalog import DATA_SOURCES, RESOURCES
from gcefleet.text import inert


def report(release: Release, ours: Types) -> list[str]:
    lines = [line for name in ours if name in release.types for line in _gaps(name, release.types[name], ours[name])]
    return [f"== {release.title} ==", "", *(lines or ["We lack nothing.", ""])]


def _gaps(name: str, theirs: Fields, ours: Fields) -> Iterator[str]:
    lacking = sorted(theirs.keys() - ours.keys())
    unlike = sorted(path for path in theirs.keys() & ours.keys() if theirs[path].type != ours[path].type)
    stricter = sorted(path for path in theirs.keys() & ours.keys() if _refuses(ours[path].mode, theirs[path].mode))
    if not (lacking or unlike or stricter):
        return
    yield name
    yield from (f"  + {path}" for path in lacking)
    yield from (f"  ~ {path}: {theirs[path].type}, and ours is {ours[path].type}" for path in unlike)
    yield from (f"  ~ {path}: {theirs[path].mode}, and ours is {ours[path].mode}" for path in stricter)
    yield ""
    declared = DATA_SOURCES[name.removeprefix("data.")] if name.startswith("data.") else RESOURCES[name]
    if lacking and getattr(declared, "is_whole", False):
        yield from ("    # It borrows the fields of the resource.", "")
        return
    for path in lacking:
        if path.rpartition(".")[0] not in lacking:
            holder, lines = draft(declared, path, theirs)
            yield from (f"    {line}".rstrip() for line in (f"# For {holder}:", *lines, ""))


def _refuses(ours: Mode, theirs: Mode) -> bool:
    """Whether a configuration may set what we only give, or leave out what we demand."""
    return ours != theirs and ours in ("required", "computed")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="make upstream", description=__doc__)
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="the output of `terraform providers schema -json`, or a wheel of cdktn-provider-google or "
        "cdktn-provider-google-beta. By default the newest two wheels are downloaded from PyPI.",
    )
    files, ours = parser.parse_args(arguments).files, types_of(dump())
    try:
        with tempfile.TemporaryDirectory() as folder:
            releases = [each for path in files or download(Path(folder)) for each in releases_in(path, ours)]
    except InputError as failure:
        print("Error:", "\n".join(map(inert, str(failure).splitlines())), file=sys.stderr)
        return 2
    print("\n".join(inert(line) for release in releases for line in report(release, ours)).rstrip())
    return 0


if __name__ == "__main__":
    sys.exit(main())
