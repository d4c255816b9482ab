"""Build a wheel as a release does, then run the main job and the tests from it. For Linux.

Everything happens in new environments outside the checkout. The wheel is for the Python that runs
this script, and CXX chooses the compiler.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from requirements import PROJECT, requirements

ROOT = Path(__file__).resolve().parents[1]
STEPS = ("build", "install", "run", "test")


def call(*command: str | Path, cwd: Path, tools: Path | None = None) -> None:
    print("+", shlex.join(map(str, command)), flush=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if tools:
        environment["PATH"] = f"{tools}{os.pathsep}{environment['PATH']}"
    if status := subprocess.run(command, cwd=cwd, env=environment).returncode:
        sys.exit(f"check_wheel: the last command ended with status {status}")


class Check:
    def __init__(self, work: Path, options: argparse.Namespace) -> None:
        self.work, self.options = work, options
        self.python = work / "user" / "bin" / "python"
        emulator = ["qemu-x86_64", "-cpu", options.emulate] if options.emulate else []
        self.runner = [*emulator, self.python]

    def build(self) -> None:
        """Leaves the repaired wheel in wheelhouse/, and its sources in source/."""
        work, tools = self.work, self.work / "tools" / "bin"
        if any(work.iterdir()):
            sys.exit(f"check_wheel: a build needs an empty folder, and {work} is not")
        call(sys.executable, "-m", "venv", "tools", cwd=work)
        call(tools / "pip", "install", "--quiet", "build", "auditwheel", "patchelf", cwd=work)
        if self.options.git:
            call("git", "clone", "--quiet", ROOT, "source", cwd=work)
            origin = f"git+{(work / 'source').as_uri()}"
        else:
            call(tools / "python", "-m", "build", "--sdist", "--outdir", "dist", ROOT, cwd=work)
            (sdist,) = (work / "dist").glob("*.tar.gz")
            with tarfile.open(sdist) as archive:
                archive.extractall(work, filter="data")
            (work / sdist.name.removesuffix(".tar.gz")).rename(work / "source")
            origin = str(sdist)
        pip_wheel = [tools / "pip", "wheel", "--no-deps", "--wheel-dir", "dist"]
        call(*pip_wheel, origin, cwd=work)
        (wheel,) = (work / "dist").glob("*.whl")
        call(tools / "auditwheel", "repair", wheel, cwd=work, tools=tools)
        (repaired,) = (work / "wheelhouse").glob("*.whl")
        with zipfile.ZipFile(repaired) as archive:
            shipped = {name.partition(".dist-info/licenses/")[2] for name in archive.namelist()}
        notices = (path for pattern in PROJECT["license-files"] for path in ROOT.glob(pattern))
        if absent := {path.relative_to(ROOT).as_posix() for path in notices} - shipped:
            sys.exit(f"check_wheel: the wheel lacks {', '.join(sorted(absent))}")

    def install(self) -> None:
        """Without extras, so that the main job shows that it needs none."""
        call(sys.executable, "-m", "venv", "--clear", "user", cwd=self.work)
        self._pip_install("")

    def run(self) -> None:
        rows = "".join(f"{k / 20},{1 / (1 + (k / 20) ** 2)}\n" for k in range(40))
        (self.work / "table.csv").write_text(f"x,y\n{rows}")
        workbook = "import pandas; pandas.read_csv('table.csv').to_excel('table.xlsx', index=False)"
        call(self.python, "-c", workbook, cwd=self.work)
        script = self.python.with_name("krrfast")
        for arguments in (
            "info",
            "sweep table.csv --target y --plot landscape.png",
            "learning-curve table.csv --target y --plot curve.png",
            "fit table.xlsx --target y --out model --parity parity.png",
            "info model",
            "predict model table.csv --interval --out predictions.csv",
            "reproduce --out figures",
        ):
            call(*self.runner, script, *arguments.split(), cwd=self.work)

    def test(self) -> None:
        self._pip_install("[test]")
        arguments = shlex.split(self.options.pytest)
        call(*self.runner, "-m", "pytest", *arguments, cwd=self.work / "source")

    def _pip_install(self, extras: str) -> None:
        (wheel,) = (self.work / "wheelhouse").glob("*.whl")
        declared = [*PROJECT["dependencies"], *(requirements("all") if extras else ())]
        pins = [line.replace(">=", "==") for line in declared if self.options.oldest]
        install = [self.python, "-m", "pip", "install", "--quiet"]
        call(*install, f"{wheel}{extras}", *pins, cwd=self.work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--git", action="store_true", help="build the last commit from a git URL, not the sdist")
    add("--oldest", action="store_true", help="install the oldest dependencies that are declared")
    add("--emulate", metavar="CPU", help="run under qemu-user; Nehalem has no AVX")
    add("--pytest", metavar="ARGUMENTS", default="-q", help="for pytest (default: -q)")
    add("--work", metavar="DIR", type=Path, help="a new folder to keep everything in")
    add("--steps", nargs="+", choices=STEPS, default=STEPS, help="run only these, within --work")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="krrfast-wheel-") as temporary:
        work = (options.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        check = Check(work, options)
        for step in options.steps:
            getattr(check, step)()


if __name__ == "__main__":
    main()
