"""The content of the archive.

    terraform-provider-gcefleet_vVERSION    the plugin, under the name that registries ask for
    terraform-provider-gcefleet             the same, under the name that `gcefleet install` gives its script
    bin/gcefleet                            the command
    python/                                 the interpreter, and in bin/ the plugin as `gcefleet run` looks for it
    lib/                                    shared libraries, the standard library and the packages
    licenses/

Modules are there as bytecode alone. Python then compares no times and has nothing to compile, so it never writes into
the folder, which the CLIs hash again at each command.

`init` unpacks over whatever it has of that version, and writes the checksum of the result into the lock file. With the
second name the archive replaces that script, so the checksum is the archive's own.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from importlib.metadata import Distribution
from pathlib import Path

from dev.dist import CHECKOUT, BuildError, elf, licences
from dev.dist.conda import Environment, Package
from gcefleet import __version__
from gcefleet.commands.install.mirror import EXECUTABLE

GLIBC = (2, 17)  # The oldest that the manual promises.
INTERPRETER = "python/python3"  # Its run path is ../lib, which also serves every library that it loads.

_UNUSED_IN_PYTHON = re.compile(
    r"(site-packages|config-[^/]*|test|unittest|idlelib|tkinter|turtledemo|ensurepip|venv|curses|_pyrepl|pydoc_data)/"
    r"|(turtle|doctest)\.py|_sysconfigdata_\w+_conda_|.*\.(orig|pyc)$"
    r"|lib-dynload/(readline|_curses|_tkinter|_uuid|_test|_ctypes_test|_?xx)"
)
_UNUSED_IN_WHEELS = re.compile(r"\.\./|[^/]*\.dist-info/|.*/(tests/|testdata/|_testcapi\.)|.*\.(pyi|pyx|pxd|pxi|c|h)$")


def lay_out(tree: Path, environment: Environment, distributions: list[Distribution]) -> None:
    python = environment.packages["python"]
    library = f"lib/python{python.version.rpartition('.')[0]}"
    site = f"{library}/site-packages"
    search_path = "".join(f"../{folder}\n" for folder in (library, f"{library}/lib-dynload", site))

    _write(tree, {INTERPRETER: python.read("bin/python3")})
    # With this file Python ignores its variables and the user's packages, even when gcefleet starts it again.
    _write(tree, {f"{INTERPRETER}._pth": search_path.encode()})
    _write(tree / library, dict(_standard_library(python, library)))
    for each in distributions:
        _write(tree / site, dict(_wheel(each)))
    _write(tree / site, dict(own_files(CHECKOUT)))
    for name, module in {
        f"{EXECUTABLE}_v{__version__}": "gcefleet.provider.main",
        EXECUTABLE: "gcefleet.provider.main",
        f"python/bin/{EXECUTABLE}": "gcefleet.provider.main",
        "bin/gcefleet": "gcefleet.cli.main",
    }.items():
        _write(tree, {name: _start_script(name, module)})

    packages = [python, *add_libraries(tree, environment.packages, environment.binutil("readelf"))]
    bundled = [licences.of_package(each, environment) for each in packages]
    _write(tree, licences.files([*bundled, *map(licences.of_distribution, distributions)]))
    subprocess.run([environment.binutil("strip"), "--strip-unneeded", *elf.files_in(tree)], check=True)
    _compile(tree, environment)


def _standard_library(python: Package, library: str) -> Iterator[tuple[str, bytes]]:
    for path in python.files:
        name = path.removeprefix(f"{library}/")
        if name != path and not _UNUSED_IN_PYTHON.match(name):
            yield name, python.read(path)


def _wheel(distribution: Distribution) -> Iterator[tuple[str, bytes]]:
    """Of what pip recorded, only the name and version stay. The rest names this machine or the package index."""
    for file in distribution.files or ():
        if file.name == "METADATA":
            fields = ("Metadata-Version", "Name", "Version")
            yield str(file), "".join(f"{name}: {distribution.metadata[name]}\n" for name in fields).encode()
        elif not _UNUSED_IN_WHEELS.match(str(file)):
            yield str(file), file.read_binary()


def own_files(checkout: Path) -> Iterator[tuple[str, bytes]]:
    """Those that git tracks, as they are now."""
    names = subprocess.check_output(["git", "ls-files", "-z", "gcefleet"], cwd=checkout / "src", text=True)
    if not names:
        raise BuildError(f"git tracks nothing in {checkout / 'src'}. Build in a clone of the repository.")
    for name in names.split("\0")[:-1]:
        yield name, (checkout / "src" / name).read_bytes()


def _start_script(name: str, module: str) -> bytes:
    script = Path(__file__).with_name("start.sh").read_text()
    python = os.path.relpath(INTERPRETER, Path(name).parent)
    return script.replace("@PYTHON@", python).replace("@NAME@", Path(name).name).replace("@MODULE@", module).encode()


def add_libraries(tree: Path, packages: dict[str, Package], readelf: Path) -> list[Package]:
    """Adds each library beyond glibc that anything in the tree loads. Returns the packages that they came from."""
    used, waiting = {}, elf.files_in(tree)
    while waiting:
        file = waiting.pop()
        needs, shown = elf.needs(file, readelf), file.relative_to(tree)
        if needs.glibc > GLIBC:
            newer, promised = (".".join(map(str, each)) for each in (needs.glibc, GLIBC))
            raise BuildError(f"{shown} needs glibc {newer}, and the manual promises {promised}.")
        for name in (f"lib/{each}" for each in needs.libraries if not (tree / "lib" / each).exists()):
            owner = next((each for each in packages.values() if name in each.files), None)
            if not owner:
                raise BuildError(f"{shown} needs {name}, which no pinned package has.")
            _write(tree, {name: owner.read(name)})
            used[owner.name] = owner
            waiting.append(tree / name)
    return list(used.values())


def _compile(tree: Path, environment: Environment) -> None:
    """Bytecode records the path that it was compiled from, so that is relative."""
    options = ["-q", "-b", "--invalidation-mode=unchecked-hash"]
    subprocess.run([*environment.python, "-m", "compileall", *options, "lib"], cwd=tree, check=True)
    for source in list((tree / "lib").rglob("*.py")):
        source.unlink()


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
