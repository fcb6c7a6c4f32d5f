"""`bonecast train-hands`."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import Seed
from bonecast.cli.predict import check_output
from bonecast.cli.progress import Progress
from bonecast.system.errors import BonecastError


def train_hands(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The networks to write.")
    ],
    mocap: Annotated[
        Path,
        typer.Option(metavar="DIR", help="A folder of BVH files. Its test subjects are left out."),
    ],
    figures: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            max=200_000,
            help="People to render. Each takes 100 kB of memory.",
        ),
    ] = 7000,
    steps: Annotated[
        int,
        typer.Option(metavar="N", min=3, help="Batches of 256 hands. Heads get a third as many."),
    ] = 4800,
    seed: Seed = 0,
) -> None:
    """Train the networks that tell closed hands and the head's direction, on rendered people."""
    from bonecast.detection.hands_and_head.network import save_networks
    from bonecast.train.hands_and_head.examples import render_examples
    from bonecast.train.synth.assets import load_assets
    from bonecast.train.synth.mocap import list_clips

    clips = list_clips(mocap, "train")
    check_output(output, clips)
    if not find_spec("torch"):
        raise BonecastError(
            'training needs the train extra; in the Bonecast folder, pip install ".[train]"'
        )
    from bonecast.train.hands_and_head.fitting import fit_network

    with Progress() as report:
        assets = load_assets(clips, "train", report)
        examples = render_examples(assets, figures, seed, partial(report, "Rendering"))
        networks = {}
        for part, count in (("hand", steps), ("head", steps // 3)):
            stage = partial(report, f"Learning the {part}")
            networks[part] = fit_network(part, examples[part], count, seed, stage).export()
    save_networks(output, networks, {"figures": figures, "steps": steps, "seed": seed})
    say(f"Wrote {output}, {output.stat().st_size / 1e6:.1f} MB")
