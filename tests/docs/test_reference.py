"""What the programs offer is in the manual, and what the manual names exists."""

import re
import subprocess
from pathlib import Path

import offramp
import pytest
from broker import Broker
from client import Client
from manual import PAGES, quoted_in, text_of
from offered import FLAG, commands_of
from programs import ROOT

PROGRAMS = ["offramp", "offrampctl", "offramp-train"]
MANUAL = "\n".join(map(text_of, PAGES))
OTHER_PROGRAMS_NAMES = {"api_timeout", "deepstack_object", "SSL_CERT_FILE"}
OTHER_PROGRAMS_FLAGS = {"--prefix", "--platform", "--build-arg"}


def words_in(text):
    return set(re.findall(r"\w+", text))


@pytest.fixture(scope="module")
def code():
    """The name and text of every file but the manual and this folder."""
    listing = [
        "git",
        "grep",
        "--no-index",
        "--exclude-standard",
        "--heading",
        "-I",
        "",
        "--",
        ":!*.md",
        ":!tests/docs",
    ]
    return subprocess.check_output(listing, cwd=ROOT, text=True, errors="replace")


@pytest.fixture(scope="module")
def node(tmp_path_factory, stand_ins):
    """It has all that some metrics need."""
    with (
        Broker(tmp_path_factory.mktemp("broker")) as broker,
        Client("--model", ROOT / "models/tiny.onnx", "--threads", 1) as other,
        Client("--model", ROOT / "models/tiny.onnx", "--mqtt", broker.url) as started,
    ):
        started.call("PUT", "/v1/peers", {"peers": [{"name": "other", "url": other.url}]})
        started.call("PUT", "/v1/streams/drive", {"url": (stand_ins / "yard.mp4").as_uri()})
        started.set_budget(battery={"joules": 1e9, "until": "2100-01-01T00:00:00Z"})
        started.set_budget("drive", priority=2)
        yield started


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_command_and_flag_is_documented(program):
    commands = commands_of(program)
    assert len(commands) > 3
    assert commands.keys() - set(re.findall(r"[\w-]+", " ".join(quoted_in(*PAGES)))) == set()
    assert set().union(*commands.values()) - set(re.findall(FLAG, MANUAL)) == set()


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_that_is_named_exists(page):
    ours = {flag for program in PROGRAMS for flags in commands_of(program).values() for flag in flags}
    of_scripts = set(re.findall(rf'"({FLAG})"', "".join(map(Path.read_text, ROOT.glob("bench/**/*.py")))))
    for quoted in quoted_in(page):
        flags = set(re.findall(FLAG, quoted)) - {"--help", "--version"}
        program, command, *_ = [*quoted.split(), None]
        if program in PROGRAMS and command in commands_of(program):
            assert flags <= commands_of(program)[command], quoted
        elif not re.match("docker|cmake|--format docker", quoted):
            assert flags <= ours | of_scripts | OTHER_PROGRAMS_FLAGS, quoted


def test_every_name_that_is_quoted_is_in_the_code(code, node):
    """Fields, settings, variables, functions and metrics, as far as an underscore tells them from words."""
    settings = {flag[2:].replace("-", "_") for flag in commands_of("offramp")["serve"]}
    metrics = {name.removeprefix("offramp_") for name in metrics_of(node)} | metrics_of(node)
    known = words_in(code) | settings | {f"OFFRAMP_{name.upper()}" for name in settings} | metrics
    quoted = [one for one in quoted_in(*PAGES) if not re.search(r"TARGET|\.(py|mp4|tv_in1k)$|\{\w+,|\*", one)]
    assert {word for word in words_in(" ".join(quoted)) if "_" in word} - known <= OTHER_PROGRAMS_NAMES


@pytest.mark.parametrize(
    ("message", "page", "internal"),
    [
        ("Budget", "budgets", {"share"}),
        ("StreamSettings", "cameras", {"tag"}),
        ("/v1/detect", "api", {"offloaded_by"}),
        ("/v1/results", "results", set()),
    ],
)
def test_every_field_of_a_request_is_documented(node, message, page, internal):
    api = node.call("GET", "/openapi.json")
    if message in api["paths"]:
        (operation,) = api["paths"][message].values()
        fields = {parameter["name"] for parameter in operation["parameters"]}
    else:
        fields = api["components"]["schemas"][message]["properties"].keys()
    assert fields - words_in(" ".join(quoted_in(f"docs/{page}.md"))) <= internal


def routes_in(text):
    found = re.findall(r"(?<![\w/.}])/(?:v[12]\b[\w/{}.]*|healthz|readyz|metrics|openapi\.json)", text)
    return {re.sub(r"\{\w+\}|NAME", "{}", route) for route in found}


def test_the_routes_are_those_of_the_manual(node):
    """A node lists its routes when asked for one that it lacks."""
    own = routes_in(" ".join(node.call("GET", "/openapi.json")["paths"]))
    deepstack, kserve = (
        routes_in(node.request("GET", f"{root}/?").text) for root in ("/v1/vision", "/v2/no")
    )
    assert own - routes_in(" ".join(quoted_in("docs/api.md"))) == set()
    assert deepstack - routes_in(" ".join(quoted_in("docs/compatibility.md"))) == {"/v1/vision/"}
    assert routes_in(" ".join(quoted_in(*PAGES))) - own - deepstack - kserve == set()


def metrics_of(node):
    return set(re.findall(r"^# TYPE (\w+)", node.request("GET", "/metrics").text, re.M))


def test_the_metrics_are_those_of_the_manual(node):
    table = re.search(r"^## Metrics$(.*?)(^## |\Z)", text_of("docs/api.md"), re.M | re.S)[1]
    cells = " ".join(re.findall(r"^\| ([^|]*)", table, re.M))
    documented = {f"offramp_{name}" for name in re.findall(r"`(\w+)`", cells)}
    for quoted in quoted_in("docs/cameras.md"):
        if found := re.fullmatch(r"(offramp_\w+)(?:\{(.*)\}(\w+))?", quoted):
            documented |= {found[1] + part + (found[3] or "") for part in (found[2] or "").split(",")}
    assert documented == metrics_of(node)


def test_the_python_clients_methods_are_those_of_the_manual():
    documented = set(re.findall(r"`(\w+)\(", text_of("docs/python.md")))
    assert {name for name in vars(offramp.Client) if not name.startswith("_")} - {"close"} == documented - {
        "close"
    }


def test_every_stage_and_fuzzer_is_documented():
    stages = re.search(r"all_stages=\((.*)\)", (ROOT / "scripts/test").read_text())[1].split()
    fuzzers = [file.stem.removeprefix("fuzz_") for file in ROOT.glob("tests/fuzz/fuzz_*.c")]
    assert {*stages, *fuzzers} - set(quoted_in("docs/development.md")) == set()
