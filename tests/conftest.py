"""A report from ThreadSanitizer fails the test that caused it, even if its program was killed."""

import os
import tempfile
from pathlib import Path

import pytest

REPORTS = pytest.StashKey[Path]()


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory(prefix="races-")
    config.add_cleanup(folder.cleanup)
    config.stash[REPORTS] = Path(folder.name)
    # Without io_sync, two threads' use of sockets does not count as an order between them, and hides no race.
    suppressions = Path(__file__).with_name("thread_sanitizer.supp")
    options = f'io_sync=0 suppressions="{suppressions}" log_path="{folder.name}/report"'
    os.environ["TSAN_OPTIONS"] = f"{options} {os.environ.get('TSAN_OPTIONS', '')}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    try:
        return (yield)
    finally:
        # A node that tests share keeps its file open, so the file is emptied and not deleted.
        reports = ""
        for path in item.config.stash[REPORTS].iterdir():
            reports += path.read_text(errors="replace").lstrip("\0")
            path.write_text("")
        if reports:
            pytest.fail(reports, pytrace=False)
