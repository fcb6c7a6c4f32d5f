"""Learn which way a penalty goes from the run-up, and call it for a new player.

python examples/11_penalty.py

The players are made up: they open their hips and lift an arm before they shoot to the right. With
real ones, the tracks come from `bonecast track`, and the labels from a spreadsheet.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import bonecast
from bonecast.kinematics import REST_POSE

rng = np.random.default_rng(0)
TIMES, STRIKE = np.arange(105) / 30, 3.0  # seconds


def run_up(aim, beat):
    """Poses, with y up: stand, run at `beat` seconds a step, and kick. `aim` None only jogs."""
    until = TIMES - STRIKE
    running = (until / beat + 5).clip(0, 1)
    swing = 0.5 * running * np.cos(np.pi * until / beat)
    ready = np.exp(-(((until + 0.1) / 0.4) ** 2)) * (aim is not None)
    kick = np.exp(-((until / 0.1) ** 2)) * (aim is not None)
    poses = np.tile(REST_POSE, (len(TIMES), 1, 1))

    def point(root, joints, forward, outward=0.0):
        way = np.stack([np.sin(outward + 0 * forward), -np.cos(forward), np.sin(forward)], axis=1)
        way /= np.linalg.norm(way, axis=1, keepdims=True)
        start = bonecast.JOINTS.index(root)
        for joint in range(start + 1, start + 1 + joints):
            reach = np.linalg.norm(REST_POSE[joint] - REST_POSE[start])
            poses[:, joint] = poses[:, start] + reach * way

    point("right_hip", 3, swing + 0.8 * kick)
    point("left_hip", 3, -swing)
    point("right_shoulder", 3, -swing)
    point("left_shoulder", 3, swing, ready * (1.2 if aim == "right" else 0.5))
    turn = ready * rng.normal(-0.3 if aim == "right" else 0.2, 0.1)
    x, y, z = poses.transpose(2, 0, 1)
    cos, sin = np.cos(turn)[:, None], np.sin(turn)[:, None]
    ahead = np.cumsum(running)[:, None] * 2 / 30
    poses = np.stack([x * cos + z * sin, y, z * cos - x * sin + ahead - 6], axis=2)
    return poses + rng.normal(0, 0.008, poses.shape)


Path("penalties").mkdir(exist_ok=True)
rows, tracks = ["file,time,outcome,subject"], []
for player, beat in {"ana": 0.3, "ben": 0.33, "cai": 0.36, "dia": 0.39}.items():
    for n, aim in enumerate(rng.permutation(["left", "right"] * 3)):
        tracks.append(f"penalties/{player}-{n}.npy")
        np.save(tracks[-1], run_up(aim, beat * rng.uniform(0.93, 1.07)))
        rows.append(f"{tracks[-1]},{STRIKE},{aim},{player}")
Path("penalties/labels.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")

# The aim of right-footed players is no mirror image of itself, hence --no-mirror.
train = ["tells", "train", *tracks, "--labels", "penalties/labels.csv", "--no-mirror"]
subprocess.run([sys.executable, "-m", "bonecast", *train, "-o", "penalty.npz"], check=True)

for aim in ("left", "right", None):
    tells, call = bonecast.Tells("penalty.npz"), "no call"
    for time, pose in zip(TIMES, run_up(aim, 0.345), strict=True):
        tells.update(pose, time)
        if tells.call:
            call = f"called {tells.call}, {1000 * (STRIKE - time):.0f} ms before the strike"
    print(f"A new player {f'shoots {aim}' if aim else 'only jogs'}: {call}")
