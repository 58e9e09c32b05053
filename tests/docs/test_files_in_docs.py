"""Each YAML and JSON example goes to the program that reads it, or is held against what a node writes."""

import json

import onnx
import pytest
import squares
import yaml
from cascaded import graded_classifier
from client import Client
from manual import BLOCKS, blocks_of
from nets import Net
from programs import ROOT, SAMPLE, report
from shipping import composed, keyed_copy, needs_trunk, rendered

JSON_TYPES = {"string": str, "integer": int, "number": (int, float), "boolean": bool}


def examples(language):
    return pytest.mark.parametrize("block", [one for one in BLOCKS if one.language == language], ids=str)


def check_fleet(desk, text):
    for node in yaml.safe_load(text)["nodes"]:
        desk.need_node_at(node["url"])
    (desk.folder / "fleet.yaml").write_text(text)
    assert "done" in desk.run("offrampctl apply --fleet fleet.yaml")


def check_settings(desk, text):
    (desk.folder / "offramp.yaml").write_text(text)
    desk.serve("offramp serve --config offramp.yaml")
    desk.node.stop()


def check_frigate(desk, text):
    (detector,) = yaml.safe_load(text)["detectors"].values()
    desk.serve("offramp serve --http 0.0.0.0:8640 --detect-key-file /run/secrets/detect-key")
    form = "-F image=@photo.jpg -F api_key=$(cat /run/secrets/detect-key)"
    assert detector.keys() == {"type", "api_url", "api_key"}
    assert '"label":"person"' in desk.run(f"curl {form} {detector['api_url']}")


def check_home_assistant(desk, text):
    (platform,) = yaml.safe_load(text)["image_processing"]
    desk.serve("offramp serve --http 0.0.0.0:8640 --detect-key-file /run/secrets/detect-key")
    assert "person" in desk.python(
        "from deepstack.core import DeepstackObject\n"
        "key = open('/run/secrets/detect-key').read().strip()\n"
        f"node = DeepstackObject({platform['ip_address']!r}, {platform['port']}, key)\n"
        "print(node.detect(open('photo.jpg', 'rb').read()))"
    )


def check_compose(desk, text):
    keyed_copy(desk.home / "offramp")
    (desk.folder / "compose.yaml").write_text(text.replace("PATH/TO", str(desk.home)))
    assert "offramp" in composed(desk.folder / "compose.yaml")["services"]


def check_chart(_, text):
    values = yaml.safe_load(text)
    assert values["image"]["repository"] in json.dumps(list(rendered(values).values()))


# By a name at the file's top. Any other file is a node's settings.
YAML_READERS = {
    "nodes": check_fleet,
    "detectors": check_frigate,
    "image_processing": check_home_assistant,
    "include": check_compose,
    "edge": check_chart,
}


@needs_trunk
@examples("yaml")
def test_a_yaml_example_is_taken(block, desk):
    names = yaml.safe_load(block.text)
    next((YAML_READERS[name] for name in names if name in YAML_READERS), check_settings)(desk, block.text)


@pytest.fixture(scope="module")
def node():
    with Client("--model", ROOT / "models/tiny.onnx", "--threads", 1) as started:
        yield started


def fits(value, schema, messages):
    """An example may leave fields out, and say so with "..."."""
    if "$ref" in schema:
        schema = messages[schema["$ref"].rpartition("/")[2]]
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        given = value.keys() - {"..."}
        return given <= fields.keys() and all(fits(value[name], fields[name], messages) for name in given)
    if isinstance(value, list):
        return "items" in schema and all(fits(item, schema["items"], messages) for item in value)
    return isinstance(value, JSON_TYPES.get(schema.get("type"), ()))


def check_message(node, example, _):
    messages = node.call("GET", "/openapi.json")["components"]["schemas"]
    assert any(fits(example, message, messages) for message in messages.values())


def check_deepstack_reply(node, example, _):
    real = node.request("POST", "/v1/vision/detection", files={"image": SAMPLE.read_bytes()}).json()
    assert example.keys() == real.keys()
    assert example["predictions"][0].keys() == real["predictions"][0].keys()


def inspected(model, folder, /, **metadata):
    properties = {entry.key: entry.value for entry in model.metadata_props} | {"offramp.format": "1"}
    properties |= {f"offramp.{name}": json.dumps(value) for name, value in metadata.items()}
    onnx.helper.set_model_props(model, properties)
    onnx.save(model, folder / "model.onnx")
    return report("inspect", "--model", folder / "model.onnx")


def check_model_settings(_, example, folder):
    net, outputs = Net([1, 3, "h", "w"]), []
    for level in (level for one in example["exits"] for level in one["levels"]):
        for name, channels in ((level["scores"], len(example["labels"])), (level["boxes"], 4)):
            net.conv("x", 3, channels, stride=level["stride"])
            net.nodes[-1].output[0] = name
            outputs.append(name)
    found = inspected(net.model(outputs), folder, model=example)
    assert found["labels"] == example["labels"]
    assert {path["size"] for path in found["paths"]} == set(example["sizes"])


def in_float(row):
    """The stand-ins have no calibration."""
    return row | {"precision": "fp32"}


def check_profile(_, example, folder):
    profile = example | {"paths": [*map(in_float, example["paths"])]}
    found = inspected(squares.detector(), folder, profile=profile)
    assert [row["accuracy"] for row in found["paths"]] == [row["accuracy"] for row in example["paths"]]


def check_cascade(_, example, folder):
    profile = json.loads(next(one.text for one in blocks_of("docs/profiling.md") if one.language == "json"))
    row, stages = in_float(profile["paths"][0]), example["stages"]
    profile["paths"] = [row | {"exit": stage["exit"], "size": stage["size"]} for stage in stages]
    profile["cascades"] = [in_float(example)]
    model = graded_classifier(stages[-1]["size"])
    settings = json.loads(model.metadata_props[-1].value)
    settings["sizes"] = [stage["size"] for stage in stages]
    settings["exits"] = (settings["exits"][:1] * stages[-1]["exit"] + settings["exits"])[
        -stages[-1]["exit"] :
    ]
    cascade = inspected(model, folder, model=settings, profile=profile)["paths"][-1]
    assert [stage["share"] for stage in cascade["stages"]] == [stage["share"] for stage in stages]


# By a member that only that kind has. Any other is a message of the API.
JSON_READERS = {
    "predictions": check_deepstack_reply,
    "exits": check_model_settings,
    "version": check_profile,
    "stated_loss": check_cascade,
}


@examples("json")
def test_a_json_example_is_real(block, node, tmp_path):
    example = json.loads(block.text)
    next((JSON_READERS[name] for name in example if name in JSON_READERS), check_message)(
        node, example, tmp_path
    )


def test_the_header_of_the_csv_export_is_real(node):
    assert node.request("GET", "/v1/results.csv").text.splitlines()[0] + "\n" in [one.text for one in BLOCKS]
