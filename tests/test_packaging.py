"""The wheel holds everything, as one import package, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NOT_SHIPPED = {"benchmarks", "build", "dist", "docs", "tests", "__pycache__"}


def product_files():
    yield Path("docs/errors.md")
    for folder, folders, files in os.walk(ROOT):
        folders[:] = [f for f in folders if f not in NOT_SHIPPED and "." not in f]
        for path in (Path(folder, name).relative_to(ROOT) for name in files):
            if len(path.parts) > 1 or path.suffix in (".py", ".lark", ".typed"):
                yield path


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    copy = tmp_path_factory.mktemp("a clone with any name")
    for path in [*product_files(), Path("pyproject.toml"), Path("README.md")]:
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, copy / path)
    out = tmp_path_factory.mktemp("dist")
    build = f"import setuptools.build_meta as backend; backend.build_wheel({str(out)!r})"
    subprocess.run([sys.executable, "-Ic", build], cwd=copy, check=True, capture_output=True)
    [built] = out.glob("*.whl")
    return zipfile.ZipFile(built)


def test_the_wheel_holds_every_module_and_spec_and_nothing_else(wheel):
    held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {f"worldspec/{path.as_posix()}" for path in product_files()}


def test_the_wheel_runs_crib_beside_a_users_own_modules_and_without_numba(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    for name in ("mechanisms", "dsl", "interpreter", "cli", "analysis", "numba"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('this must not be imported')")
    script = "import worldspec.cli.main as m; print(m.__file__); m.main(['run', 'crib'])"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert "right_foot" in done.stdout
