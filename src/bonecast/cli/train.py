"""`bonecast train`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import Seed
from bonecast.cli.progress import Progress
from bonecast.errors import BonecastError


class Preset(StrEnum):
    FULL = "full"
    SMOKE = "smoke"


def train(
    mocap: Annotated[Path, typer.Option(metavar="DIR", help="A folder of BVH motion capture.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    preset: Annotated[
        Preset, typer.Option(help="'full' rebuilds the shipped model; 'smoke' is a quick trial.")
    ] = Preset.FULL,
    seed: Seed = 0,
    cores: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Cores to use, instead of all.")
    ] = None,
) -> None:
    """Train a model on synthetic scenes. Run it again to resume an interrupted run."""
    from bonecast.train import pipeline
    from bonecast.train.recipes import PRESETS

    if output.is_dir() or not output.parent.is_dir():
        raise BonecastError(
            f"cannot write the model to {output}; give a file in an existing folder"
        )
    work = output.with_name(f"{output.name}.work")
    try:
        with Progress() as report:
            model = pipeline.train(
                mocap, work, PRESETS[preset], seed=seed, cores=cores or _cores(), report=report
            )
    except KeyboardInterrupt as interruption:
        interruption.add_note("run the same command to resume")
        raise
    model.save(output)
    pipeline.discard_checkpoints(work)
    say(f"Wrote {output}, {output.stat().st_size / 1e6:.1f} MB")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
