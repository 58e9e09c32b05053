"""A state folder of each format opens whole.

N.tar.xz is what a node of format N left when it was killed, with an uploaded and profiled squares.detector.
N.json has what that node answered. Neither is ever made again.
"""

import json
import shutil
from pathlib import Path

import onnx
import pytest
import squares
from client import Client, encoded, labels_of

STATES = sorted(Path(__file__).parent.glob("*.tar.xz"))


def cut_to(old, new):
    """A later release may add fields."""
    if isinstance(old, dict):
        return {name: cut_to(old[name], new[name]) for name in old}
    if isinstance(old, list):
        return [cut_to(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("archive", STATES, ids=lambda archive: archive.name)
def test_it_answers_as_the_node_that_wrote_it_did(archive, tmp_path):
    stored = json.loads(archive.with_name(archive.name.replace(".tar.xz", ".json")).read_text())
    shutil.unpack_archive(archive, tmp_path)
    onnx.save(squares.detector(), tmp_path / "detector.onnx")
    with Client("--model", tmp_path / "detector.onnx", "--state-dir", tmp_path / "state") as node:
        for route, answer in stored["answers"].items():
            assert cut_to(answer, node.call("GET", route)) == answer, route

        reply = node.detect(encoded(squares.scene(1).picture), source="door")
        assert (reply["model"], reply["path"]) == ("profiled", "exit2-128-int8")
        assert labels_of(reply) == sorted(squares.LABELS)
        assert reply["id"] > 5

        reader = {"Authorization": f"Bearer {stored['read_key']}"}
        assert node.request("GET", "/v1/status", headers=reader).status_code == 200
        assert node.request("PUT", "/v1/budget", json={}, headers=reader).status_code == 403
