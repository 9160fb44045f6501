"""Set up a fresh clone and use it: python dev.py run | test | check | bench | translate | pin [arguments]"""

# This script also runs on older Pythons: uv then downloads the version in .python-version.

import hashlib
import os
import runpy
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS_NAME = "Scripts" if os.name == "nt" else "bin"
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / SCRIPTS_NAME
UV_ENVIRONMENT = ROOT / ".uv"
PINS = ROOT / ".ci" / "pins.txt"
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
EXAMPLE = ROOT / "workflows" / "customer-segments.json"
SYSTEM_LIBRARIES = runpy.run_path(str(ROOT / "flowtool" / "ui" / "application" / "system_libraries.py"))
# liac-arff is pure Python, and is published only as an sdist.
WHEELS_ONLY = "--only-binary", ":all:", "--no-binary", "liac-arff", "--no-binary", "flowtool"
PLATFORMS = "x86_64-manylinux_2_34", "x86_64-pc-windows-msvc", "aarch64-apple-darwin"


def run_command(*command: object) -> None:
    if status := subprocess.call([str(part) for part in command], cwd=ROOT):
        sys.exit(status)


def install_system_packages(packages: list[str]) -> None:
    if not packages:
        return
    print(f"These system packages are missing: {' '.join(packages)}", flush=True)
    is_root = getattr(os, "geteuid", lambda: 1)() == 0
    if shutil.which("apt-get") and (is_root or (sys.stdin.isatty() and input("Install them? [y/N] ").lower() == "y")):
        apt = [*([] if is_root else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.call([*apt, "update"])
        run_command(*apt, "install", "-y", "--no-install-recommends", *packages)
    else:
        print(f"On Debian or Ubuntu: sudo apt-get install {' '.join(packages)}", flush=True)


def run_uv(*arguments: object) -> None:
    """Run the uv on PATH. If there is none, first install the pinned one into UV_ENVIRONMENT."""
    scripts = UV_ENVIRONMENT / SCRIPTS_NAME
    executable = shutil.which("uv") or shutil.which("uv", path=scripts)
    if not executable:
        # Debian packages ensurepip separately from Python.
        if subprocess.call([sys.executable, "-c", "import ensurepip"], stderr=subprocess.DEVNULL):
            install_system_packages([f"python3.{sys.version_info.minor}-venv"])
        venv.create(UV_ENVIRONMENT, clear=True, with_pip=True, symlinks=os.name != "nt")
        run_command(scripts / "python", "-m", "pip", "install", "-q", "--only-binary", ":all:", "-c", PINS, "uv")
    run_command(executable or scripts / "uv", *arguments)


def create_environment(group: str = "") -> None:
    """Install the project and the dependency `group` into ENVIRONMENT, unless they are up to date."""
    digest = hashlib.sha256(bytes(ROOT) + PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    groups_file = ENVIRONMENT / f"groups-{digest[:16]}.txt"
    installed_groups = groups_file.read_text().split() if groups_file.exists() else []
    if (group or "app") in installed_groups:
        return
    print("Installing into .venv. This takes a minute or two, once.", flush=True)
    if not installed_groups:
        run_uv("venv", "-q", "--clear", "--python", PYTHON_VERSION, ENVIRONMENT)
    requirements = ["-c", PINS.relative_to(ROOT), "-e", ".", *(["--group", group] if group else [])]
    run_uv("pip", "install", "-q", "--python", ENVIRONMENT, "--compile-bytecode", *WHEELS_ONLY, *requirements)
    run_command(SCRIPTS / "python", "-m", "compileall", "-q", "flowtool", "nodes")
    # Compile the K-Means kernels here, so that the first run in the window does not wait for them.
    sample = EXAMPLE.parent / "data" / "customers.arff"
    subprocess.run([SCRIPTS / "flowtool", "cluster", sample, "-k", "auto"], capture_output=True, check=False)
    groups_file.write_text(" ".join([*installed_groups, "app", group]))


def install_display_packages(*programs: tuple[str, str]) -> None:
    """Install Qt's system libraries, and the package of each missing (program, package) pair."""
    if sys.platform == "linux":
        required = [("fc-list", "fontconfig"), *programs]
        packages = [package for program, package in required if not shutil.which(program)]
        install_system_packages(SYSTEM_LIBRARIES["find_missing_qt_system_packages"](x11=True) + packages)


def resolve_requirements(*options: object) -> None:
    sources = "pyproject.toml", "--all-extras", "--group", "dev"
    run_uv("pip", "compile", "-q", *sources, "--python-version", PYTHON_VERSION, *WHEELS_ONLY, *options)


def check_wheels() -> None:
    """Fail unless the pins resolve to wheels on each of PLATFORMS."""
    os.environ["MACOSX_DEPLOYMENT_TARGET"] = "14.0"
    for platform in PLATFORMS:
        output = ENVIRONMENT / f"requirements-{platform}.txt"
        resolve_requirements("-c", PINS.relative_to(ROOT), "--python-platform", platform, "-o", output)
        print(f"The pins resolve to wheels for {platform}.", flush=True)


def main(command: str = "", *arguments: str) -> None:
    if command == "run":
        create_environment()
        files = [Path(file).resolve() for file in arguments] or [EXAMPLE]
        if SYSTEM_LIBRARIES["has_display"]():
            install_display_packages()
            run_command(SCRIPTS / "flowtool", *files)
        else:
            print("There is no display, so the flow runs without the window.", flush=True)
            run_command(SCRIPTS / "flowtool", "run", *files)
    elif command == "test":
        create_environment("dev")
        servers = ("/usr/bin/pg_ctlcluster", "postgresql"), ("/usr/sbin/mariadbd", "mariadb-server")
        install_display_packages(("Xvfb", "xvfb"), ("xdotool", "xdotool"), *servers)
        run_command(SCRIPTS / "flowtool", "compile")  # otherwise each test process compiles the same kernels
        parallel_options = "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"
        run_command(SCRIPTS / "python", "-m", "pytest", *parallel_options, *arguments)
    elif command == "check":
        create_environment("dev")
        mypy_runs = [["mypy", "--platform", platform] for platform in ("linux", "win32")]
        for tool, *options in ["ruff", "check"], ["ruff", "format", "--check"], *mypy_runs, ["lint-imports"]:
            run_command(SCRIPTS / tool, *options)
        check_wheels()
    elif command == "bench":
        create_environment("bench")
        run_command(SCRIPTS / "python", "-m", "tests.benchmarks", *arguments)
    elif command == "translate":
        create_environment("dev")
        run_command(SCRIPTS / "python", "-m", "tests.catalog")
    elif command == "pin":
        output_options = "--no-annotate", "--custom-compile-command", "python dev.py pin", "-o", PINS.relative_to(ROOT)
        resolve_requirements("--group", "bench", "--universal", "--upgrade", *output_options)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
