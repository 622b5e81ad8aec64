"""The demo, which is harvested once for all test files and workers."""

import fcntl
import os
import shutil
from contextlib import chdir

from tests.support.cli import cli


def copy_of_demo(tmp_path_factory):
    """A folder with the demo's `lake` in it, and what `harvester demo` printed."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "the_demo"
    shared.mkdir(exist_ok=True)
    with (shared / "printed").open("a+") as printed, chdir(shared):
        fcntl.flock(printed, fcntl.LOCK_EX)
        printed.seek(0)
        if not (text := printed.read()):
            printed.write(text := cli("demo").stdout)
    folder = tmp_path_factory.mktemp("demo")
    shutil.copytree(shared / "lake", folder / "lake")
    return folder, text
