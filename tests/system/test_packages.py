"""The two wheels, as users install them."""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from deedlog import __version__
from tests.support.harness import ROOT, clean_env

PACKAGES = {"deedlog", "deedlog_ledger", "deedlog_models", "deedlog_services"}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    built = {}
    for name, project in {"server": ROOT, "sdk": ROOT / "sdk"}.items():
        folder = tmp_path_factory.mktemp(name)
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
        subprocess.run(build, cwd=project, check=True, capture_output=True)
        [built[name]] = folder.glob("*.whl")
    return built


def install(folder, *wheels):
    """A new environment with these wheels, which borrows their dependencies from this one."""
    venv.create(folder)
    for wheel in wheels:
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
        subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-compile", wheel], check=True)
    [site] = folder.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return site


def run(folder, *words, **env):
    command = [folder / "bin" / "deedlog", *words]
    return subprocess.run(command, capture_output=True, text=True, env=clean_env(**env), cwd=folder)


def test_the_server_installs_only_packages_of_our_own_name(wheels):
    top_level = {Path(name).parts[0] for name in zipfile.ZipFile(wheels["server"]).namelist()}
    assert top_level == PACKAGES | {f"deedlog-{__version__}.dist-info"}


@pytest.mark.parametrize("order", [("server", "sdk"), ("sdk", "server")])
def test_either_order_gives_the_full_command_beside_a_users_own_packages(tmp_path, wheels, order):
    install(tmp_path / "env", *(wheels[name] for name in order))
    for name in ("services", "ledger", "prov_models"):
        (tmp_path / "own" / name).mkdir(parents=True)
        (tmp_path / "own" / name / "__init__.py").write_text("raise SystemExit('not yours')")
    example = ROOT / "examples" / "refund.jsonl"
    done = run(tmp_path / "env", "analyze", example, PYTHONPATH=tmp_path / "own")
    assert done.returncode == 0 and "refund-81" in done.stdout, done.stderr


def test_the_sdk_alone_gives_its_two_commands(tmp_path, wheels):
    install(tmp_path, wheels["sdk"])
    assert "{verify,audit}" in run(tmp_path, "--help").stdout


def test_an_sdk_of_another_version_over_the_server_is_named(tmp_path, wheels):
    package = install(tmp_path, wheels["server"]) / "deedlog" / "__init__.py"
    package.write_text(package.read_text().replace(__version__, "0.0.1"))
    done = run(tmp_path, "status")
    assert done.returncode == 2 and "install the same version of both" in done.stderr
