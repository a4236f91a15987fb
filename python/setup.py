# mypy: ignore-errors
"""Builds the sbxrun program into the package, with copies of the libraries that it loads."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

try:
    from setuptools.command.bdist_wheel import bdist_wheel
except ImportError:
    from wheel.bdist_wheel import bdist_wheel

HERE = Path(__file__).resolve().parent
# A source distribution has the C sources inside it, and a checkout has them above.
SOURCES = HERE / "native" if (HERE / "native").is_dir() else HERE.parent
NOT_SOURCES = (".*", "bench", "build", "debian", "dist", "docs", "python", "sbxrun", "tests")
# Escaped once for make and once for the shell. dlopen() searches this path too. Unlike the newer
# RUNPATH, an RPATH also applies to what those libraries need in turn.
LIBRARY_PATH = r"-Wl,--disable-new-dtags,-rpath,\$$ORIGIN/../lib"
PART_OF_GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|pthread|resolv|rt|util))\.so\.\d+")
# Such as "2.28": the wheel is checked to need no newer glibc, and is tagged so (PEP 600).
MANYLINUX_GLIBC = os.environ.get("SBXRUN_MANYLINUX_GLIBC")


def version() -> str:
    return re.search(r"^VERSION := (\S+)", (SOURCES / "Makefile").read_text(), re.MULTILINE)[1]


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})


def linked_libraries(file: Path) -> list[str]:
    names = re.findall(r"\(NEEDED\).*\[(.+)\]", output_of("readelf", "--dynamic", file))
    return [name for name in names if not PART_OF_GLIBC.fullmatch(name)]


def licence_of(library: Path) -> Path | None:
    """tools/manylinux-sysroot leaves it beside the library, and Debian with the package."""
    terms = library.with_name(f"{library.name}.copyright")
    if not terms.exists() and shutil.which("dpkg-query"):
        owner = subprocess.run(["dpkg-query", "-S", f"*/{library.resolve().name}"],
                               capture_output=True, text=True).stdout.partition(":")[0]
        terms = Path("/usr/share/doc", owner, "copyright")
    return terms if terms.exists() else None


def copy_library(name: str, directory: Path) -> None:
    """Copies what it needs too."""
    if (directory / name).exists():
        return
    compiler = shlex.split(os.environ.get("CC", "cc"))
    found = Path(output_of(*compiler, f"-print-file-name={name}").strip())
    if not found.is_absolute():
        raise SystemExit(f"{name} is missing: run tools/setup")
    shutil.copyfile(found, directory / name)
    if terms := licence_of(found):
        shutil.copyfile(terms, directory / f"{name}.copyright")
    for needed in linked_libraries(found):
        copy_library(needed, directory)


def check_glibc(file: Path, oldest: str) -> None:
    limit = [int(number) for number in oldest.split(".")]
    needs = output_of("readelf", "--wide", "--version-info", file)
    for needed in re.findall(r"Name: GLIBC_(\S+)", needs):
        if not needed[0].isdigit() or [int(number) for number in needed.split(".")] > limit:
            raise SystemExit(f"{file.name} needs GLIBC_{needed}, which glibc {oldest} lacks: "
                             "give tools/manylinux-sysroot an older build of it")


def build_program() -> Path:
    # One directory for each compiler, since make does not see that it has changed.
    name = f"manylinux-{MANYLINUX_GLIBC}" if MANYLINUX_GLIBC else "native"
    # Relative to the sources where it can be: make cannot take a path with a space in it.
    objects = os.path.relpath(HERE / "build" / name, SOURCES)
    made = subprocess.run([
        "make", "-s", f"-j{len(os.sched_getaffinity(0))}", "-C", SOURCES,
        f"WERROR={os.environ.get('WERROR', '')}", f"BUILD={objects}", f"BINARY={objects}/sbxrun",
        "LIBCAP_NG=-lcap-ng",  # shared, so that it can be replaced, as its licence asks
        f"LDFLAGS={os.environ.get('LDFLAGS', '')} -s {LIBRARY_PATH}"])
    if made.returncode != 0:
        raise SystemExit("sbxrun did not build: it needs the packages that "
                         "tools/packages-build.txt lists, which tools/setup installs")
    return SOURCES / objects / "sbxrun"


class BuildWithProgram(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        package = Path(self.build_lib, "sbxrun").resolve()
        program = build_program()
        for directory in (package / "bin", package / "lib"):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
        shutil.copy(program, package / "bin")
        shutil.copyfile(SOURCES / "LICENSE", package / "LICENSE")
        on_demand = output_of(SOURCES / "tools" / "dlopen-sonames", program).split()
        for name in linked_libraries(program) + on_demand:
            copy_library(name, package / "lib")
        if MANYLINUX_GLIBC:
            for file in (program, *(package / "lib").glob("*[0-9]")):
                check_glibc(file, MANYLINUX_GLIBC)


class SdistWithSources(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        shutil.copytree(SOURCES, Path(base_dir, "native"), symlinks=True,
                        ignore=shutil.ignore_patterns(*NOT_SOURCES))


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        platform = super().get_tag()[2]
        if MANYLINUX_GLIBC:
            platform = platform.replace("linux", f"manylinux_{MANYLINUX_GLIBC.replace('.', '_')}")
        return "py3", "none", platform


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(version=version(), distclass=PlatformDistribution,
      cmdclass={"build_py": BuildWithProgram, "sdist": SdistWithSources,
                "bdist_wheel": WheelForAnyPython})
