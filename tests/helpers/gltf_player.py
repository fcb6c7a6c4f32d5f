"""Plays a `.glb` file by glTF's own rules, without the code under test."""

import json
from pathlib import Path

import numpy as np

from tests.helpers.poses import quaternion_matrix

_TYPES = {5121: "u1", 5123: "<u2", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Player:
    def __init__(self, path):
        data = Path(path).read_bytes()
        end = 20 + int.from_bytes(data[12:16], "little")
        self.document, self._buffer = json.loads(data[20:end]), data[end + 8 :]
        self.people = [skin["name"] for skin in self.document["skins"]]

    def array(self, index):
        accessor = self.document["accessors"][index]
        start = self.document["bufferViews"][accessor["bufferView"]]["byteOffset"]
        count, kind = accessor["count"], _TYPES[accessor["componentType"]]
        flat = np.frombuffer(self._buffer, kind, count * _WIDTHS[accessor["type"]], start)
        return flat.reshape(count, -1)

    @property
    def times(self):
        """Those of the first person's keyframes."""
        return self.array(self.document["animations"][0]["samplers"][0]["input"])[:, 0]

    def bones(self, time, person=0):
        """{name: (4, 4)} in the scene's axes, at the last keyframe up to `time`."""
        nodes, (animation,) = [dict(n) for n in self.document["nodes"]], self.document["animations"]
        for channel in animation["channels"]:
            sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
            key = np.searchsorted(self.array(sampler["input"])[:, 0], time + 1e-4) - 1
            nodes[target["node"]][target["path"]] = self.array(sampler["output"])[max(key, 0)]
        above = {child: n for n, node in enumerate(nodes) for child in node.get("children", ())}

        def placed(n):
            local, (x, y, z, w) = np.eye(4), nodes[n].get("rotation", (0, 0, 0, 1))
            local[:3, :3] = quaternion_matrix(w, x, y, z) * nodes[n].get("scale", 1)
            local[:3, 3] = nodes[n].get("translation", 0)
            return placed(above[n]) @ local if n in above else local

        return {nodes[n]["name"]: placed(n) for n in self.document["skins"][person]["joints"]}

    def skin(self, time, person=0, drawn_only=True):
        """The mesh's vertices, `(n, 3)`."""
        binds = self.array(self.document["skins"][person]["inverseBindMatrices"]).reshape(-1, 4, 4)
        moves = np.array(list(self.bones(time, person).values())) @ binds.swapaxes(1, 2)
        primitive = self.document["meshes"][person]["primitives"][0]
        attributes = primitive["attributes"]
        points, bones, weights = (
            self.array(attributes[name]) for name in ("POSITION", "JOINTS_0", "WEIGHTS_0")
        )
        points = np.insert(points, 3, 1, axis=1)
        drawn = np.unique(self.array(primitive["indices"])) if drawn_only else slice(None)
        return np.einsum("nk,nkij,nj->ni", weights, moves[bones], points)[drawn, :3]
