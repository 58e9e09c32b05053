"""The chart on etcd, kube-apiserver, the controller manager and the scheduler. No kubelet runs its pods."""

import json
import os
import secrets

import pytest
from shipping import CHART, eventually, run, tool

MACHINES = {"gate": "edge", "yard": "edge", "rack": "cloud"}
PLACES = ["--set", "edge.nodeSelector.place=edge,cloud.nodeSelector.place=cloud"]


class Cluster:
    def __init__(self, island, config):
        self.island, self.environment = island, os.environ | {"KUBECONFIG": str(config)}

    def __call__(self, program, *arguments, **options):
        return self.island.run(tool(program), *arguments, env=self.environment, **options)

    def get(self, *arguments):
        return json.loads(self("kubectl", "get", *arguments, "--output=json").stdout)

    def pods(self, namespace, component):
        found = self.get("pods", "-n", namespace, "-l", f"app.kubernetes.io/component={component}")["items"]
        return [pod for pod in found if "nodeName" in pod["spec"]]

    def install(self, namespace, *arguments):
        return self("helm", "upgrade", "--install", "offramp", CHART, "-n", namespace, *PLACES, *arguments)

    def namespace(self, name, level):
        self("kubectl", "create", "namespace", name)
        self("kubectl", "label", "namespace", name, f"pod-security.kubernetes.io/enforce={level}")
        return name


@pytest.fixture(scope="module")
def cluster(island, tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex()
    signer, config = folder / "signer.key", folder / "config"
    run("openssl", "genrsa", "-out", signer, 2048)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": "https://127.0.0.1:6443", "certificate-authority": f"{folder}/apiserver.crt"}
    contents = {
        "clusters": [{"name": "here", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "here", "context": {"cluster": "here", "user": "admin"}}],
    }
    config.write_text(
        json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "here"} | contents)
    )
    config.chmod(0o600)

    island.start(tool("etcd"), "--data-dir", folder / "etcd")
    island.start(
        tool("kube-apiserver"),
        "--etcd-servers=http://127.0.0.1:2379",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=198.51.100.0/24",
        "--disable-admission-plugins=TaintNodesByCondition",
        "--authorization-mode=RBAC",
        "--service-account-issuer=offramp",
        f"--service-account-key-file={signer}",
        f"--service-account-signing-key-file={signer}",
        f"--token-auth-file={folder}/tokens",
        f"--cert-dir={folder}",
    )
    made = Cluster(island, config)
    eventually(lambda: made("kubectl", "get", "--raw=/readyz", status=None).returncode == 0, seconds=300)
    alone = [f"--kubeconfig={config}", "--leader-elect=false", "--secure-port=0"]
    island.start(
        tool("kube-controller-manager"),
        *alone,
        "--controllers=*,-node-lifecycle-controller",
        f"--flex-volume-plugin-dir={folder}/volumes",
    )
    island.start(tool("kube-scheduler"), *alone)
    for name, place in MACHINES.items():
        machine = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": {"place": place}},
            "status": {"allocatable": {"cpu": "32", "memory": "32Gi", "pods": "100"}},
        }
        made("kubectl", "create", "--filename=-", input=json.dumps(machine))
    return made


def test_install_upgrade_and_uninstall(cluster):
    namespace = cluster.namespace("plain", "privileged")
    assert "arning" not in cluster.install(namespace, "--set", "cloud.minReplicas=3").stderr
    eventually(
        lambda: [len(cluster.pods(namespace, part)) for part in ("edge", "cloud", "manager")] == [2, 3, 1]
    )
    assert {pod["spec"]["nodeName"] for pod in cluster.pods(namespace, "edge")} == {"gate", "yard"}

    keys = cluster.get("secret", "offramp-keys", "-n", namespace)["data"]
    assert len(set(keys.values())) == 3
    cluster.install(namespace, "--set", "cloud.minReplicas=3,edge.offload=true,edge.settings.threads=1")
    assert cluster.get("secret", "offramp-keys", "-n", namespace)["data"] == keys
    assert cluster.get("deployment", "offramp-cloud", "-n", namespace)["spec"]["replicas"] == 3
    assert cluster.get("daemonset", "offramp-edge", "-n", namespace)["metadata"]["generation"] == 2

    cluster("helm", "uninstall", "offramp", "-n", namespace)
    assert not cluster.get("daemonsets,deployments,services,secrets,hpa,pdb", "-n", namespace)["items"]


def test_only_the_managers_service_offers_a_pod_that_is_not_ready(cluster):
    namespace = cluster.namespace("listed", "privileged")
    cluster.install(namespace)
    (pod,) = eventually(lambda: cluster.pods(namespace, "cloud"))
    status = json.dumps({"status": {"podIP": "192.0.2.1", "podIPs": [{"ip": "192.0.2.1"}]}})
    cluster(
        "kubectl",
        "patch",
        "pod",
        pod["metadata"]["name"],
        "-n",
        namespace,
        "--subresource=status",
        "-p",
        status,
    )

    def readiness(service):
        slices = cluster.get("endpointslices", "-n", namespace, "-l", f"kubernetes.io/service-name={service}")
        return [end["conditions"]["ready"] for one in slices["items"] for end in one["endpoints"] or []]

    assert eventually(lambda: readiness("offramp-cloud-pods")) == [True]
    assert eventually(lambda: readiness("offramp-cloud")) == [False]


def test_only_the_host_folder_breaks_the_restricted_standard(cluster):
    namespace = cluster.namespace("strict", "restricted")
    cluster.install(namespace)
    eventually(lambda: cluster.pods(namespace, "cloud") and cluster.pods(namespace, "manager"))
    eventually(lambda: "hostPath" in cluster("kubectl", "get", "events", "-n", namespace).stdout)
    assert not cluster.pods(namespace, "edge")
    cluster.install(namespace, "--set", "edge.hostPath=")
    eventually(lambda: len(cluster.pods(namespace, "edge")) == 2)


@pytest.mark.parametrize("release", ["x" * 53, "site.north"])
def test_any_release_name_gives_valid_objects(cluster, release):
    objects = cluster("helm", "template", release, CHART).stdout
    cluster("kubectl", "create", "--dry-run=server", "--validate=strict", "--filename=-", input=objects)
