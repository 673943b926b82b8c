"""A container of the built image, run by runc with no more rights than the chart gives a pod."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.command import Exporter
from tests.support.locations import tool
from tests.support.processes import Service

IMAGE = "localhost/oddmeter"


def buildah(*arguments):
    return subprocess.check_output([tool("buildah"), *arguments], text=True).strip()


def image_config():
    return json.loads(buildah("inspect", "--type=image", IMAGE))["OCIv1"]["config"]


class Container(Exporter):
    """`mounts` is {path inside: path outside}. It shares our network, so that it finds Prometheus."""

    def __init__(self, directory, root, mounts, arguments=None, user=None):
        image = image_config()
        uid, gid = user or map(int, image["User"].split(":"))
        (port,) = (int(each.removesuffix("/tcp")) for each in image["ExposedPorts"])
        self._runc = [tool("runc"), f"--root={directory / 'runc'}"]
        self._name = f"oddmeter-{os.getpid()}"
        Service.__init__(self, [*self._runc, "run", self._name], directory, port)

        subprocess.run([*self._runc, "spec"], cwd=directory, check=True)
        spec = json.loads((directory / "config.json").read_text())
        spec["root"] = {"path": str(root), "readonly": True}
        spec["process"] |= {
            "terminal": False,
            "args": image["Entrypoint"] + (arguments or image["Cmd"]),
            "env": image["Env"],
            "cwd": image["WorkingDir"],
            "user": {"uid": uid, "gid": gid},
            "capabilities": {},
            "noNewPrivileges": True,
        }
        spec["mounts"] += [
            {
                "destination": inside,
                "source": str(outside),
                "options": ["rbind", "ro" if Path(inside).is_relative_to("/etc") else "rw"],
            }
            for inside, outside in mounts.items()
        ]
        namespaces = spec["linux"]["namespaces"]
        namespaces.remove({"type": "network"})
        (directory / "config.json").write_text(json.dumps(spec))

    def execute(self, *command):
        return subprocess.run([*self._runc, "exec", self._name, *command], capture_output=True, text=True)

    def kill(self):
        subprocess.run([*self._runc, "delete", "--force", self._name], check=False)
        super().kill()
