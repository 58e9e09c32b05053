"""Each page's shell and Python blocks, in order, as a reader would run them."""

import re
from pathlib import PurePath

import pytest
import yaml
from desk import CAMERA
from manual import BLOCKS, PAGES, blocks_of, words_of
from not_run import is_run
from offered import FLAG, commands_of, source_of_script
from offramp_train.cli import parser as training_parser
from programs import ROOT
from shipping import needs_trunk, tool

SHOW_A_PHOTO = "curl --data-binary @photo.jpg '127.0.0.1:8640/v1/detect?source=drive' || true"
NOT_RUN = [block for block in BLOCKS if block.is_shell and not is_run(block)]
FLEET = next(block.text for block in blocks_of("docs/fleet.md") if block.language == "yaml")


def runnable(page):
    return [
        block for block in blocks_of(page) if block.language == "python" or (block.is_shell and is_run(block))
    ]


def provide_for(desk, text):
    if "fleet.yaml" in text:
        (desk.folder / "fleet.yaml").write_text(FLEET)
        for node in yaml.safe_load(FLEET)["nodes"]:
            desk.need_node_at(node["url"])
    if re.search(r"127\.0\.0\.1:864[01]|--node localhost", text):
        desk.need_node()
    if f"@{CAMERA}" in text:
        desk.need_camera()
    if "grpcurl" in text and not any(ROOT.glob("build/*/bin/grpcurl")):
        tool("grpcurl")


def type_in(desk, command):
    if re.search(r"\bofframp serve\b", command):
        return desk.serve(command.removesuffix("&"))
    provide_for(desk, command)
    if "--watch" in command:
        job = desk.start(command).wait_for(" -> ")
        job.stop()
        assert "warning" not in job.log.read_text()
    elif re.search(r"--follow|curl -N", command):
        desk.start(command).wait_for("person", meanwhile=SHOW_A_PHOTO).stop()
    else:
        return desk.run(command)
    return None


def shown_output(block):
    return re.sub(r"(?m)^\$ .*\n", "", block.text)


def form_of(output):
    """Without its figures, and without what a stand-in model finds."""
    return [re.sub(r"fp32|bf16|\d[\d.]*", "0", line.partition(" ms: ")[0]) for line in output.splitlines()]


@needs_trunk
@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_a_page_can_be_followed(page, desk):
    for block in runnable(page):
        if block.language == "python":
            provide_for(desk, block.text)
            assert "person" in desk.python(block.text), block
            continue
        printed = "".join(type_in(desk, command) or "" for command in block.commands())
        if block.language == "console":
            assert set(form_of(shown_output(block))) <= set(form_of(printed)), block
    if desk.node:
        desk.node.stop()


def check_command(words):
    program, flags = words[0], set(re.findall(FLAG, " ".join(words)))
    name = PurePath(program).name
    if name == "offramp-train":
        training_parser().parse_args(words[1:])
    elif name in ("offramp", "offrampctl"):
        assert flags <= commands_of(name)[words[1]]
    elif program.startswith(("bench/", "scripts/")):
        source = source_of_script(program)
        assert {flag for flag in flags if f'"{flag}"' not in source} == set()
    for word in words:
        if re.match(r"(\./)?(bench|clients|deploy|scripts|tests|training)\b", word):
            assert (ROOT / word).exists()


@pytest.mark.parametrize("block", NOT_RUN, ids=str)
def test_what_is_not_run_has_real_commands_and_flags(block):
    earlier = "".join(other.text for other in blocks_of(block.page) if other.line <= block.line)
    variables = dict(re.findall(r'^(\w+)="(.*)"$', earlier, re.M))
    for command in block.commands():
        words = words_of(re.sub(r"\$(\w+)", lambda found: variables.get(found[1], found[0]), command))
        check_command(words[1:] if PurePath(words[0]).name in ("sudo", "python") else words)


def test_the_output_that_is_shown_for_training_has_the_words_that_it_prints():
    source = "".join(file.read_text() for file in ROOT.glob("training/offramp_train/commands/*.py"))
    shown = "".join(shown_output(block) for block in NOT_RUN if block.text.startswith("$ offramp-train"))
    phrases = re.findall(r"[A-Za-z][A-Za-z ]*[A-Za-z]", shown)
    assert phrases
    assert [phrase for phrase in phrases if phrase not in source] == []


def test_every_block_is_of_a_kind_that_is_tested():
    """tests/engine/test_install.py compiles and runs the one in C. A block with no language is only text."""
    others = [
        block for block in BLOCKS if block.language not in ("sh", "console", "python", "yaml", "json", "")
    ]
    assert [(block.page, block.language) for block in others] == [("docs/library.md", "c")]
