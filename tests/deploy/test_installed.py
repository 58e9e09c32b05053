"""The product away from its checkout: installed, packaged, and without the default model's trunk."""

import json
import os
import re
import shutil

import pytest
from programs import BUILD, ROOT, SAMPLE
from shipping import DEPLOY, MOST_MODEL_BYTES, assert_finds_the_astronaut, needs_trunk, run, tool

NOTICE = r"this is the tiny model.*scripts/get-model"


def detect(prefix, *arguments, **options):
    return run(prefix / "bin/offramp", "detect", "--json", *arguments, cwd="/", **options)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    tool("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "-B", folder, cwd=BUILD, umask=0o022)
    (package,) = folder.glob("offramp_*.deb")
    run("dpkg-deb", "--raw-extract", package, folder / "root")
    return folder / "root"


@needs_trunk
def test_the_package_detects_with_its_one_small_model(unpacked):
    (model,) = unpacked.rglob("*.onnx")
    assert model.name == "default.onnx"
    assert model.stat().st_size < MOST_MODEL_BYTES
    done = detect(unpacked / "usr", unpacked / "usr/share/offramp/sample.jpg")
    assert_finds_the_astronaut(done.stdout)
    assert "tiny" not in done.stderr


@needs_trunk
def test_the_package_reads_videos(unpacked, tmp_path):
    run(tool("ffmpeg"), "-i", SAMPLE, "-pix_fmt", "yuv420p", tmp_path / "clip.mp4")
    assert_finds_the_astronaut(detect(unpacked / "usr", tmp_path / "clip.mp4").stdout)


def test_anyone_can_read_the_package_and_only_root_can_write(unpacked):
    assert [path for path in unpacked.rglob("*") if path.stat().st_mode & 0o026 != 0o004] == []


def test_the_package_has_the_manager_and_names_its_libraries(unpacked):
    run(unpacked / "usr/bin/offrampctl", "--help")
    assert re.search(
        r"^Depends: .*libavformat.*libcurl.*libmicrohttpd", (unpacked / "DEBIAN/control").read_text(), re.M
    )


def test_the_unit_is_valid_and_confined(unpacked, tmp_path):
    unit = tmp_path / "offramp.service"
    unit.write_text(
        (unpacked / "lib/systemd/system/offramp.service").read_text().replace("=/usr/", f"={unpacked}/usr/")
    )
    assert "offramp.service" not in run(tool("systemd-analyze"), "verify", unit).stderr
    run(tool("systemd-analyze"), "security", "--offline=true", "--threshold=15", unit)


def test_every_file_has_the_products_version():
    version = run(BUILD / "bin/offramp", "--version").stdout.split()[1]
    texts = [
        DEPLOY / "compose.yaml",
        DEPLOY / "compose.frigate.yaml",
        DEPLOY / "Dockerfile",
        ROOT / "docs/deployment.md",
    ]
    for file in texts:
        assert set(re.findall(r"offramp[:_](\d+\.\d+\.\d+)", file.read_text())) == {version}, file
    assert f'appVersion: "{version}"' in (DEPLOY / "helm/offramp/Chart.yaml").read_text()


@pytest.fixture
def checkout(tmp_path):
    """The built program and the committed models, as they lie after a download that failed."""
    (tmp_path / "build/bin").mkdir(parents=True)
    shutil.copy(BUILD / "bin/offramp", tmp_path / "build/bin")
    shutil.copytree(ROOT / "models", tmp_path / "models", ignore=shutil.ignore_patterns("*.safetensors*"))
    return tmp_path


def test_the_tiny_model_stands_in_and_says_so(checkout):
    done = detect(checkout / "build", SAMPLE)
    assert re.search(NOTICE, done.stderr)
    named = detect(checkout / "build", "--model", checkout / "models/tiny.onnx", SAMPLE)
    assert not re.search(NOTICE, named.stderr)
    assert json.loads(done.stdout)["detections"] == json.loads(named.stdout)["detections"] != []


def test_it_stands_in_for_nothing_but_a_missing_default(checkout):
    default = checkout / "models/default.onnx"
    assert "safetensors" in detect(checkout / "build", "--model", default, SAMPLE, status=1).stderr
    default.write_text("damaged")
    assert "tiny" not in detect(checkout / "build", SAMPLE, status=1).stderr


def test_an_install_with_no_trunk_has_the_tiny_model_and_says_so(checkout):
    script = checkout / "install.cmake"
    script.write_text(
        (BUILD / "deploy/install_model.cmake").read_text().replace(f"{ROOT}/models", f"{checkout}/models")
    )
    prefix = checkout / "opt/offramp"
    assert "scripts/get-model" in run("cmake", f"-DCMAKE_INSTALL_PREFIX={prefix}", "-P", script).stderr
    (checkout / "build/bin").rename(prefix / "bin")
    assert re.search(NOTICE, detect(prefix, SAMPLE).stderr)


def test_a_failed_download_names_the_remedy_and_leaves_nothing(checkout):
    (checkout / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts/get-model", checkout / "scripts")
    failure = run(script, env=os.environ | {"HF_ENDPOINT": checkout.as_uri()}, status=1).stderr
    assert re.search(r"tiny model.*Run scripts/get-model again", failure, re.S)
    assert not any(checkout.glob("models/*.safetensors*"))
