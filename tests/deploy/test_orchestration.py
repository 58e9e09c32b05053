"""The Compose files and the chart, as their own tools read them.

Their containers run as plain processes: same commands, variables and files, with other paths and ports.
"""

import base64
import json
import re
import socket
import subprocess
from contextlib import ExitStack

import pytest
import requests
import yaml
from load.node import Node
from programs import BUILD, ROOT, SAMPLE
from shipping import CHART, DEPLOY, composed, dashboard_queries, eventually, keyed_copy, rendered, run, tool

TINY = ROOT / "models/tiny.onnx"


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack


def moved(text, places):
    """Replaces containers' paths and addresses with this machine's."""
    pattern = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.sub(pattern, lambda found: str(places[found[0]]), text)


def start_node(running, command, variables, places):
    assert command[0] == "serve"
    arguments = [moved(argument, places) for argument in command[1:]]
    variables = {name: moved(value, places) for name, value in variables.items()}
    return running.enter_context(
        Node(*arguments, "--model", TINY, "--power-sensor", "none", "--drain-seconds", 0, variables=variables)
    )


def start(running, *command):
    running.callback(running.enter_context(subprocess.Popen([*map(str, command)])).terminate)


def ask(url, key="", **options):
    with requests.Session() as session:
        session.trust_env = False
        verb = "POST" if options.keys() & {"data", "files"} else "GET"
        return session.request(
            verb, url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=60, **options
        )


def secrets_of(project, service):
    return {secret["target"]: project["secrets"][secret["source"]]["file"] for secret in service["secrets"]}


def test_make_keys_hides_its_keys_and_keeps_them(tmp_path):
    keys = keyed_copy(tmp_path) / "keys"
    first = {key.name: key.read_text() for key in keys.iterdir()}
    assert len({key for key in first.values() if re.fullmatch("[0-9a-f]{48}", key)}) == 4
    assert keys.stat().st_mode & 0o077 == 0
    run(keys.parent / "make-keys")
    assert {key.name: key.read_text() for key in keys.iterdir()} == first


@pytest.mark.parametrize("name", ["compose.yaml", "compose.frigate.yaml"])
def test_compose_publishes_only_on_loopback_and_mounts_what_exists(name):
    services = composed(DEPLOY / name)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    mounts = [volume for service in services for volume in service["volumes"] if volume["type"] == "bind"]
    assert all((DEPLOY / mount["source"]).exists() for mount in mounts)


def test_the_compose_fleet_is_managed_and_fills_the_dashboard(running, tmp_path):
    prometheus, folder = tool("prometheus"), keyed_copy(tmp_path)
    project = composed(folder / "compose.yaml")
    services, read, detect = (
        project["services"],
        (folder / "keys/read").read_text(),
        (folder / "keys/detect").read_text(),
    )
    nodes = {
        name: start_node(
            running,
            services[name]["command"],
            services[name]["environment"],
            secrets_of(project, services[name]),
        )
        for name in ("gate", "yard", "cloud")
    }
    addresses = {f"{name}:8640": node.url.removeprefix("http://") for name, node in nodes.items()}
    fleet, scraping = folder / "fleet/fleet.yaml", folder / "prometheus.yaml"
    for file, reader in {fleet: "manager", scraping: "prometheus"}.items():
        file.write_text(
            moved(file.read_text(), addresses | secrets_of(project, services[reader]) | {"5s": "500ms"})
        )
    with socket.create_server(("127.0.0.1", 0)) as spare:
        monitor = f"127.0.0.1:{spare.getsockname()[1]}"
    start(
        running,
        prometheus,
        "--config.file",
        scraping,
        "--storage.tsdb.path",
        tmp_path / "series",
        "--web.listen-address",
        monitor,
    )
    start(
        running,
        BUILD / "bin/offrampctl",
        *(moved(word, {"/fleet/fleet.yaml": fleet}) for word in services["manager"]["command"]),
    )

    def watts(name):
        return ask(nodes[name].url + "/v1/budget", read).json().get("max_watts", 1000)

    def query(text):
        return ask(f"http://{monitor}/api/v1/query", params={"query": text}).json()["data"]["result"]

    eventually(lambda: watts("gate") + watts("yard") <= 6.001)
    assert watts("cloud") == 1000
    eventually(
        lambda: (
            [peer["usable"] for peer in ask(nodes["yard"].url + "/v1/status", read).json()["peers"]] == [True]
        )
    )
    eventually(
        lambda: run("curl", "-fs", "--noproxy", "*", f"{monitor}/-/ready", status=None).returncode == 0
    )
    eventually(lambda: len(query("up == 1")) == 3)
    assert ask(nodes["gate"].url + "/v1/detect", detect, data=SAMPLE.read_bytes()).ok
    absent = {"Cameras that are up", "Battery left"}
    eventually(lambda: {title for title, text in dashboard_queries().items() if not query(text)} == absent)


def test_a_frigate_user_can_include_a_node(running, tmp_path):
    folder = keyed_copy(tmp_path)
    theirs = {"include": ["deploy/compose.frigate.yaml"], "services": {"frigate": {"image": "frigate"}}}
    (tmp_path / "compose.yaml").write_text(json.dumps(theirs))
    project = composed(tmp_path / "compose.yaml")
    service = project["services"]["offramp"]
    assert service["networks"] == project["services"]["frigate"]["networks"]
    node = start_node(running, ["serve"], service["environment"], secrets_of(project, service))
    form = {"api_key": (folder / "keys/detect").read_text()}
    reply = ask(node.url + "/v1/vision/detection", data=form, files={"image": SAMPLE.read_bytes()})
    assert reply.json()["success"]


def mounted(objects, pod, folder):
    """Writes a pod's volumes as the kubelet would, and gives each one's place."""
    for volume in pod["volumes"]:
        (folder / volume["name"]).mkdir(parents=True)
        if "configMap" in volume:
            for name, text in objects["ConfigMap", volume["configMap"]["name"]]["data"].items():
                (folder / volume["name"] / name).write_text(text)
        if "secret" in volume:
            for name, text in objects["Secret", volume["secret"]["secretName"]]["data"].items():
                (folder / volume["name"] / name).write_bytes(base64.b64decode(text))
    return {
        mount["mountPath"] + "/": f"{folder}/{mount['name']}/"
        for mount in pod["containers"][0]["volumeMounts"]
    }


def test_the_charts_manager_steers_its_nodes(running, tmp_path):
    values = {
        "edge": {"offload": True, "settings": {"threads": 1}, "fleet": {"budget": {"max_latency_ms": 900}}},
        "manager": {"fleet": {"total": {"max_watts": 4}}},
    }
    objects = rendered(values)
    pods = {
        name: one["spec"]["template"]["spec"]
        for (_, name), one in objects.items()
        if "template" in one.get("spec", {})
    }
    nodes, addresses = {}, {}
    for name in "offramp-edge", "offramp-cloud":
        (container,) = pods[name]["containers"]
        variables = {variable["name"]: variable.get("value", name) for variable in container["env"]}
        nodes[name] = start_node(
            running, container["args"], variables, mounted(objects, pods[name], tmp_path / name)
        )
        for probe in "startupProbe", "livenessProbe", "readinessProbe":
            assert ask(nodes[name].url + container[probe]["httpGet"]["path"]).ok
    for (kind, name), one in objects.items():
        if kind == "Service":
            node = nodes["offramp-" + one["spec"]["selector"]["app.kubernetes.io/component"]]
            addresses[f"http://{name}.{one['metadata']['namespace']}.svc:8640"] = node.url

    places = mounted(objects, pods["offramp-manager"], tmp_path / "manager")
    fleet = tmp_path / "manager/fleet/fleet.yaml"
    fleet.write_text(moved(fleet.read_text(), places | addresses))
    start(
        running,
        BUILD / "bin/offrampctl",
        *(moved(word, places) for word in pods["offramp-manager"]["containers"][0]["args"]),
    )
    edge, key = nodes["offramp-edge"].url, (tmp_path / "manager/keys/read").read_text()
    wanted = {"max_latency_ms": 900, "max_watts": 4}
    eventually(lambda: ask(edge + "/v1/budget", key).json().items() >= wanted.items())
    eventually(lambda: [peer["usable"] for peer in ask(edge + "/v1/status", key).json()["peers"]] == [True])
    assert ask(edge + "/v1/status", key).json()["threads"] == 1
    assert ask(edge + "/v1/status").status_code == 401


def test_the_manuals_values_render():
    values = re.search(r"# site.yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)[1]
    fleet = yaml.safe_load(
        rendered(yaml.safe_load(values))["ConfigMap", "offramp-manager"]["data"]["fleet.yaml"]
    )
    assert fleet["streams"][0]["selector"] == "name=" + fleet["nodes"][0]["name"]


def test_frames_stay_on_the_edge_by_default():
    assert "offload" not in rendered()["ConfigMap", "offramp-manager"]["data"]["fleet.yaml"]


def test_an_existing_secret_is_used_everywhere():
    objects = rendered({"existingSecret": "mine", "podMonitor": {"enabled": True}})
    assert "offramp-keys" not in str(objects)
    assert {kind for (kind, _), one in objects.items() if "mine" in str(one)} == {
        "DaemonSet",
        "Deployment",
        "PodMonitor",
    }


@pytest.mark.parametrize(
    ("values", "cause"),
    [("edge.ofload=true", "ofload"), ("edge.offload=true,cloud.enabled=false", "needs cloud.enabled")],
)
def test_wrong_values_are_refused(values, cause):
    assert cause in run(tool("helm"), "template", CHART, "--set", values, status=1).stderr
