"""Each of the README's two commands, as the first thing that is done on a bare Debian."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from programs import ROOT
from shipping import assert_finds_the_astronaut, run

LOCAL_AUTHORITIES = Path("/usr/local/share/ca-certificates")
# The root has this machine's network, so it needs what this machine knows of proxies and mirrors.
INHERITED = ("http_proxy", "https_proxy", "no_proxy", "HF_ENDPOINT", "PIP_CERT", "PIP_INDEX_URL")
ENTER = """
for folder in proc sys dev; do mount --rbind /$folder "$0/$folder"; done
exec chroot "$0" env --chdir=/root/offramp "$@"
"""


@pytest.fixture
def start(debian, kept):
    """Starts a command in a clone of HEAD, in a new copy of the root."""
    root = kept / "bare"
    shutil.rmtree(root, ignore_errors=True)
    run("cp", "--archive", debian, root)
    run("git", "clone", ROOT.as_uri(), root / "root/offramp")
    shutil.copytree(LOCAL_AUTHORITIES, root / LOCAL_AUTHORITIES.relative_to("/"))
    variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
    variables |= {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"}
    enter = ["unshare", "--mount", "sh", "-ec", ENTER, root]
    return lambda command, **options: subprocess.Popen([*enter, command], env=variables, text=True, **options)


def test_run(start):
    with start("scripts/run", stdout=subprocess.PIPE) as node:
        try:
            reply = next(line for line in node.stdout if line.startswith("{"))
        finally:
            node.send_signal(signal.SIGINT)
    assert node.returncode == 0
    assert_finds_the_astronaut(reply)
    assert json.loads(reply)["profiled_accuracy"] > 0.7, "the tiny model stood in"


def test_test(start, kept):
    with (kept / "test.log").open("w") as log:
        status = start("scripts/test", stdout=log, stderr=log).wait()
    output = (kept / "test.log").read_text()
    assert status == 0, output[-5000:]
    assert output.splitlines()[-1].startswith("== passed")
