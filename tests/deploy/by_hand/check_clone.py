"""What a user does with the README and a git URL."""

import shutil

from programs import ROOT
from shipping import assert_finds_the_astronaut, run


def test_an_install_outlives_its_clone(island, kept, tmp_path):
    clone, prefix = kept / "clone", tmp_path / "prefix"
    shutil.rmtree(clone, ignore_errors=True)
    run("git", "clone", ROOT.as_uri(), clone)
    run(clone / "scripts/build")
    run("cmake", "--install", clone / "build", "--prefix", prefix)
    shutil.rmtree(clone)

    island.start(prefix / "bin/offramp", "serve", cwd="/")
    patient = ["--retry", 60, "--retry-delay", 1, "--retry-connrefused", "--noproxy", "*"]
    reply = island.run(
        "curl",
        "-fsS",
        *patient,
        "--data-binary",
        f"@{prefix}/share/offramp/sample.jpg",
        "127.0.0.1:8640/v1/detect",
    )
    assert_finds_the_astronaut(reply.stdout)
    assert [model.name for model in prefix.rglob("*.onnx")] == ["default.onnx"]
    island.run(prefix / "bin/offrampctl", "status", "--node", "http://127.0.0.1:8640")
