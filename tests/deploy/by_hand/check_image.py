"""The image, built and run by Buildah in a chroot. A new Debian root stands in for the base image."""

import json

import pytest
from programs import ROOT
from shipping import DEPLOY, assert_finds_the_astronaut, composed, eventually, keyed_copy, run

IMAGE, BASE = "offramp:check", "localhost/debian"
STORAGE = '[storage]\ndriver = "overlay"\ngraphroot = "{0}/images"\nrunroot = "{0}/run"\n'
POST = ["curl", "-sS", "--data-binary", "@/usr/share/offramp/sample.jpg", "127.0.0.1:8640/v1/detect"]


@pytest.fixture(scope="module")
def config(kept, debian):
    (kept / "storage.conf").write_text(STORAGE.format(kept))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTAINERS_STORAGE_CONF", str(kept / "storage.conf"))
        patch.setenv("BUILDAH_ISOLATION", "chroot")
        if run("buildah", "images", BASE, status=None).returncode:
            empty = run("buildah", "from", "scratch").stdout.strip()
            run("buildah", "add", empty, debian, "/")
            run("buildah", "config", "--env", "PATH=/usr/sbin:/usr/bin", empty)
            run("buildah", "commit", "--rm", empty, BASE)
        # Only Docker's format has a health check.
        options = ["--layers", "--format=docker", f"--build-arg=BASE={BASE}", "--tag", IMAGE]
        run("buildah", "build", *options, "--file", DEPLOY / "Dockerfile", ROOT)
        yield json.loads(run("buildah", "inspect", "--type=image", IMAGE).stdout)["Docker"]["config"]


class Container:
    def __init__(self, island, config):
        self.island, self.config, self.options = island, config, []
        self.name = run("buildah", "from", "--pull-never", IMAGE).stdout.strip()

    def __call__(self, *command, **options):
        return self.island.run("buildah", "run", *self.options, self.name, *command, **options)

    def is_healthy(self):
        form, command = self.config["Healthcheck"]["Test"]
        assert form == "CMD-SHELL"
        return self("sh", "-c", command, status=None).returncode == 0

    def start(self, *arguments):
        command = [*self.config["Entrypoint"], *(arguments or self.config["Cmd"])]
        self.process = self.island.start("buildah", "run", *self.options, self.name, *command)
        eventually(self.is_healthy)

    def stop(self):
        """Buildah's helpers come first, each the only child of the last."""
        pid = self.process.pid
        while children := run("pgrep", "--parent", pid, status=None).stdout.split():
            (pid,) = children
        run("kill", "-TERM", pid)
        return self.process.wait(60)


@pytest.fixture
def container(island, config):
    made = Container(island, config)
    yield made
    assert made.stop() == 0
    run("buildah", "rm", made.name)


def test_it_detects_with_no_network(container, tmp_path):
    state = tmp_path / "state"
    run("install", "--directory", "--owner=8640", state)
    container.options = [f"--volume={state}:/var/lib/offramp"]
    assert not container.is_healthy()
    container.start()
    assert container("id", "-u").stdout == "8640\n"
    assert json.loads(container(*POST).stdout)["error"]["code"] == "unauthenticated"
    key = (state / "admin.key").read_text().strip()
    assert_finds_the_astronaut(container(*POST, "--oauth2-bearer", key).stdout)


def test_the_health_check_follows_the_port_and_tls(container, tmp_path):
    pair = tmp_path / "pair.pem"
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=node",
        "-keyout",
        pair,
        "-out",
        pair,
    )
    pair.chmod(0o644)
    container.options = ["--env=OFFRAMP_HTTP=0.0.0.0:9000", f"--volume={pair}:/pair:ro"]
    container.start("serve", "--tls-cert=/pair", "--tls-key=/pair")
    container("curl", "-fsk", "https://127.0.0.1:9000/readyz")


def test_its_user_can_read_the_keys_that_compose_mounts(container, tmp_path):
    whole = composed(keyed_copy(tmp_path) / "compose.yaml")
    gate = whole["services"]["gate"]
    container.options = [f"--env={name}={value}" for name, value in gate["environment"].items()] + [
        f"--volume={whole['secrets'][secret['source']]['file']}:{secret['target']}:ro"
        for secret in gate["secrets"]
    ]
    container.start(*gate["command"])
    status = container(
        "offrampctl", "status", "--node", "http://127.0.0.1:8640", "--key-file", "/run/secrets/read", "--json"
    )
    assert "gate" in status.stdout
