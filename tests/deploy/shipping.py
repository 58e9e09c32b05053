"""What the tests of deploy/ have in common."""

import json
import os
import shutil
import subprocess
from functools import partial

import client
import pytest
import yaml
from programs import ROOT

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/offramp"
MOST_MODEL_BYTES = 30_000_000

needs_trunk = pytest.mark.skipif(
    not any(ROOT.glob("models/*.safetensors")), reason="the trunk is absent; scripts/get-model fetches it"
)
eventually = partial(client.eventually, seconds=120)


def tool(name):
    found = shutil.which(name, path=f"{ROOT}/build/deploy-tools/bin:{os.environ['PATH']}")
    return found or pytest.skip(f"{name} is not installed")


def run(*command, status=0, **options):
    """With a status of None, any will do."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=3600, **options)
    assert status in (None, done.returncode), done.stdout[-3000:] + done.stderr[-3000:]
    return done


def assert_finds_the_astronaut(reply):
    """The reply is for sample.jpg, whose 512x384 pixels she fills much of."""
    best = json.loads(reply)["detections"][0]
    assert best["label"] == "person"
    assert best["box"]["x_max"] - best["box"]["x_min"] > 250
    assert best["box"]["y_max"] - best["box"]["y_min"] > 250


def rendered(values=None, release="offramp"):
    """The chart's objects, by kind and name."""
    text = run(
        tool("helm"), "template", release, CHART, "--values", "-", input=json.dumps(values or {})
    ).stdout
    return {(one["kind"], one["metadata"]["name"]): one for one in yaml.safe_load_all(text) if one}


def dashboard_queries(window="1m"):
    """By title, with the variables filled in as Grafana would for all nodes."""
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    return {
        panel["title"]: panel["targets"][0]["expr"].replace("$node", ".+").replace("$__rate_interval", window)
        for panel in panels
    }


def composed(file):
    """As Docker Compose understands it, with every path absolute."""
    return json.loads(run(tool("docker-compose"), "--file", file, "config", "--format=json").stdout)


def keyed_copy(folder):
    """A copy of deploy/ with keys of its own."""
    copy = shutil.copytree(DEPLOY, folder / "deploy", ignore=shutil.ignore_patterns("keys"))
    run(copy / "make-keys")
    return copy
