"""`bonecast train-body`."""

from pathlib import Path
from typing import Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import Seed
from bonecast.cli.predict import check_output
from bonecast.cli.progress import Progress


def train_body(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The body model to write.")
    ],
    mocap: Annotated[
        Path,
        typer.Option(metavar="DIR", help="A folder of BVH files. Its test subjects are left out."),
    ],
    seed: Seed = 0,
) -> None:
    """Learn the shapes and the usual poses of the body that is fitted to people."""
    from bonecast.train.body import learn_body
    from bonecast.train.synth.assets import load_assets
    from bonecast.train.synth.mocap import list_clips

    clips = list_clips(mocap, "train")
    check_output(output, clips)
    with Progress() as report:
        learn_body(load_assets(clips, "train", report), seed).save(output)
    say(f"Wrote {output}, {output.stat().st_size / 1e6:.1f} MB")
