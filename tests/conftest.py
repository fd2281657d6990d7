import fcntl
import os
import shutil

import example_run
import first_run
import pytest
from hypothesis import settings

from flowfit.base.errors import FlowfitError
from flowfit.collectors import namespaces

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# Otherwise each of the several hundred processes that the tests start compiles flowfit again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """The tests of the labs and of the servers mostly wait."""
    return min(os.cpu_count() + 1, 8)


@pytest.fixture
def program():
    """Finds an outside program. Without it the test is skipped, or in CI fails."""

    def find(name):
        if path := shutil.which(name):
            return path
        if os.environ.get("FLOWFIT_NO_SKIPS"):
            pytest.fail(f"{name} is not installed")
        pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def user_namespaces():
    """Where they cannot be made the test is skipped, or in CI fails."""
    try:
        namespaces.require()
    except FlowfitError as error:
        (pytest.fail if os.environ.get("FLOWFIT_NO_SKIPS") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Gives the folder of a name, which the first worker to ask has a function fill."""
    root = tmp_path_factory.getbasetemp()

    def folder_of(name, fill):
        folder = (root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root) / name
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.with_suffix(".done").exists():
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                folder.with_suffix(".done").touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def results(shared):
    """One run with every section of the report but the studies."""

    def fill(folder):
        example_run.make(folder).rename(folder / "moved")

    return shared("shared-run", fill) / "moved"


@pytest.fixture(scope="session")
def first(shared):
    """A folder with inputs of each kind under `in`, and their `results` without a report."""
    return shared("first-run", first_run.make)


@pytest.fixture
def rerun(first, tmp_path):
    """Copies those results to `tmp_path`, and gives the arguments for a run on them and `more`."""
    shutil.copytree(first / "results", tmp_path / "results")
    (tmp_path / "more").mkdir()
    return [*first_run.ANALYZE, str(first / "in"), "more"]
