"""The OpenAPI document against the node that serves it."""

import os
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
from client import Client

# A made-up camera's or peer's URL would have the node connect to some host, and the events have no end.
LEFT_OUT = ["put_streams_name", "put_peers", "get_events"]


def test_schemathesis_finds_nothing(model, tmp_path):
    with Client("--model", model, "--threads", 1) as node:
        command = [Path(sys.executable).with_name("schemathesis"), "--config-file"]
        command += [Path(__file__).with_name("schemathesis.toml"), "run", f"{node.url}/openapi.json"]
        command += [f"--exclude-operation-id={name}" for name in LEFT_OUT]
        paths = node.call("GET", "/openapi.json")["paths"]
        take_urls = [paths[path]["put"] for path in ("/v1/streams/{name}", "/v1/peers")]
        assert {operation["operationId"] for operation in take_urls} <= set(LEFT_OUT)
        environment = os.environ | {"NO_PROXY": "*", "NO_COLOR": "1"}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_result_fits_its_schema_and_the_protos_comments_are_there(node, photo):
    document = node.call("GET", "/openapi.json")
    detect = document["paths"]["/v1/detect"]["post"]
    schema = detect["responses"]["200"]["content"]["application/json"]["schema"]
    validator = jsonschema_rs.validator_for(schema | {"components": document["components"]})
    result = node.detect(photo)
    validator.validate(result)
    assert not validator.is_valid(result | {"detections": [result["detections"][0] | {"box": {}}]})
    assert detect["description"] == "Finds the objects in an image."
    parameters = {parameter["name"]: parameter for parameter in detect["parameters"]}
    assert parameters["min_score"]["schema"] == {"type": "number", "minimum": 0, "maximum": 1}
    assert "image" not in parameters
