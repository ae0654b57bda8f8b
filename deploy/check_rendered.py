"""Renders the chart and the compose file, and checks what comes out. `deploy/check` runs it."""

import json
import os
import subprocess
import unittest
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

DEPLOY = Path(__file__).parent
Manifest = dict[str, Any]


def run(*command: str, **variables: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)


def helm(values: dict[str, Any], release: str = "voice") -> "subprocess.CompletedProcess[str]":
    settings = [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]
    return run("helm", "template", release, str(DEPLOY / "helm/antiphon"), "--namespace=clinic", *settings)


def flags_of(arguments: list[str]) -> dict[str, str]:
    return dict(argument.split("=", 1) for argument in arguments if argument.startswith("--") and "=" in argument)


class Case(unittest.TestCase):
    def assert_accepted(self, arguments: list[str]) -> None:
        """The binary reads every flag before it looks for an agent, so it gets as far as missing that."""
        known = [it.replace("$(POD_IP)", "127.0.0.1").replace("$(POD_NAME)", "voice-0") for it in arguments]
        done = run(os.environ["ANTIPHON"], known[0], "no-such-agent.toml", *known[2:])
        self.assertIn("no-such-agent.toml", done.stderr)
        self.assertNotIn("--help", done.stderr)


class Chart(Case):
    def render(self, values: dict[str, Any], release: str = "voice") -> None:
        done = helm(values, release)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.all: list[Manifest] = [manifest for manifest in yaml.safe_load_all(done.stdout) if manifest]
        self.nodes = self.one("StatefulSet")["spec"]
        self.pod = self.nodes["template"]["spec"]
        (self.container,) = self.pod["containers"]
        self.assert_accepted(self.container["args"])

    def of_kind(self, kind: str) -> list[Manifest]:
        return [manifest for manifest in self.all if manifest["kind"] == kind]

    def one(self, kind: str) -> Manifest:
        (manifest,) = self.of_kind(kind)
        return manifest

    def test_a_node_is_ready_when_warm_and_has_longer_to_stop_than_to_drain(self) -> None:
        for seconds in (0, 600, 7_200):
            self.render({"drainSeconds": seconds})
            self.assertEqual(flags_of(self.container["args"])["--drain-timeout"], str(seconds))
            self.assertGreaterEqual(self.pod["terminationGracePeriodSeconds"], seconds + 20)
        self.assertEqual(self.container["readinessProbe"]["httpGet"]["path"], "/readyz")
        self.assertEqual(self.container["livenessProbe"]["httpGet"]["path"], "/healthz")
        self.assertEqual(self.one("PodDisruptionBudget")["spec"]["maxUnavailable"], 1)

    def test_kamailio_finds_the_nodes_and_only_they_are_selected(self) -> None:
        self.render({"ports.sip": 5080, "kamailio.callerNetworks": ["192.0.2.0/24"]}, release="a" * 53)
        proxy = self.one("Deployment")["spec"]["template"]
        variables = {it["name"]: it.get("value") for it in proxy["spec"]["containers"][0]["env"]}
        (headless,) = [it for it in self.of_kind("Service") if it["spec"].get("clusterIP") == "None"]
        self.assertEqual(variables["NODES"], f"{headless['metadata']['name']}.clinic.svc:5080")
        self.assertIn("192.0.2.0/24", variables["TRUSTED"].split(","))
        self.assertEqual(flags_of(self.container["args"])["--sip"], "$(POD_IP):5080")
        self.assertEqual(self.nodes["serviceName"], headless["metadata"]["name"])
        for service in self.of_kind("Service"):
            selector = service["spec"]["selector"].items()
            self.assertLessEqual(selector, self.nodes["template"]["metadata"]["labels"].items())
            self.assertFalse(selector <= proxy["metadata"]["labels"].items())
        self.assertLessEqual(max(len(it["metadata"]["name"]) for it in self.all), 63)

    def test_the_autoscaler_counts_live_calls_and_alone_sets_the_number_of_nodes(self) -> None:
        self.render({"replicas": 3})
        self.assertEqual((self.nodes["replicas"], self.of_kind("HorizontalPodAutoscaler")), (3, []))
        self.render({"autoscaling.enabled": True, "autoscaling.callsPerNode": 80, "podMonitor.enabled": True})
        self.assertNotIn("replicas", self.nodes)
        scaler = self.one("HorizontalPodAutoscaler")["spec"]
        self.assertEqual(scaler["scaleTargetRef"]["name"], self.one("StatefulSet")["metadata"]["name"])
        wanted = {"metric": {"name": "antiphon_live_calls"}, "target": {"type": "AverageValue", "averageValue": "80"}}
        self.assertEqual([metric["pods"] for metric in scaler["metrics"]], [wanted])
        (endpoint,) = self.one("PodMonitor")["spec"]["podMetricsEndpoints"]
        self.assertEqual(endpoint["authorization"]["credentials"], {"name": "antiphon", "key": "ANTIPHON_TOKEN"})

    def test_with_a_certificate_every_probe_speaks_https(self) -> None:
        self.render({"tlsSecret": "voice-tls", "hostNetwork": False, "kamailio.enabled": False})
        probes = [self.container[f"{kind}Probe"] for kind in ("startup", "readiness", "liveness")]
        self.assertEqual({probe["httpGet"]["scheme"] for probe in probes}, {"HTTPS"})
        mounts = {mount["name"]: mount["mountPath"] for mount in self.container["volumeMounts"]}
        self.assertEqual(flags_of(self.container["args"])["--http-cert"], f"{mounts['tls']}/tls.crt")
        self.assertEqual(set(mounts), {volume["name"] for volume in self.pod["volumes"]} | {"data"})
        self.assertEqual((self.pod["hostNetwork"], self.of_kind("Deployment")), (False, []))

    def test_an_agents_file_arrives_as_written_and_a_change_restarts_the_nodes(self) -> None:
        self.render({})
        before = self.nodes["template"]["metadata"]["annotations"]
        text = 'name = "desk"\r\ngreeting = "¡Hola, {{vars.name}}!"  \n\tkey = "${KEY}"\n'
        self.render({"agents": ["desk.toml"], "files": {"desk.toml": text}})
        self.assertEqual(self.one("ConfigMap")["data"]["desk.toml"], text)
        self.assertEqual(self.container["args"][:2], ["serve", "/etc/antiphon/desk.toml"])
        self.assertNotEqual(self.nodes["template"]["metadata"]["annotations"], before)

    def test_values_that_cannot_work_are_refused_with_the_cause(self) -> None:
        wrong: list[tuple[dict[str, Any], str]] = [
            ({"agents": ["absent.toml"]}, "absent.toml, which is not in files"),
            ({"autoscaling.enabled": True, "maxCalls": 100}, "callsPerNode must be under maxCalls"),
            ({"tlsSecret": "voice-tls", "podMonitor.enabled": True}, "podMonitor.serverName"),
        ]
        for values, cause in wrong:
            self.assertIn(cause, helm(values).stderr)


class Compose(Case):
    def config(self, **variables: str) -> "subprocess.CompletedProcess[str]":
        file = str(DEPLOY / "compose.yaml")
        return run("docker-compose", "--env-file", os.devnull, "-f", file, "config", "--format=json", **variables)

    def test_kamailio_is_given_both_nodes(self) -> None:
        done = self.config(POSTGRES_PASSWORD="password", ANTIPHON_TOKEN="token", ADDRESS="127.0.0.2")
        self.assertEqual(done.returncode, 0, done.stderr)
        services = json.loads(done.stdout)["services"]
        commands = [services[name]["command"] for name in ("node-1", "node-2")]
        listed = services["kamailio"]["environment"]["NODES"].split()
        self.assertEqual([command[command.index("--sip") + 1] for command in commands], listed)
        for command in commands:
            self.assert_accepted(command)

    def test_there_is_no_default_password(self) -> None:
        self.assertIn("POSTGRES_PASSWORD", self.config(POSTGRES_PASSWORD="", ANTIPHON_TOKEN="token").stderr)


if __name__ == "__main__":
    unittest.main()
