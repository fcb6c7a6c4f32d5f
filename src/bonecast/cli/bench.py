"""`bonecast bench`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bonecast.cli.options import AsJson, ModelFile, Threads
from bonecast.cli.source_options import OpenSource, with_source_options

DEMO = Path(__file__).parents[1] / "data" / "demo"


@with_source_options
def bench(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOURCE]", help="A recording or camera, instead of the bundled synthetic clip."
        ),
    ] = None,
    model: ModelFile = None,
    threads: Threads = 1,
    frames: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="Frames to time.")
    ] = 300,
    as_json: AsJson = False,
    *,
    open_source: OpenSource,
) -> None:
    """Time each stage of tracking. Reading and decoding are not counted."""
    from bonecast.evaluation.timing import time_stages
    from bonecast.tracker import Tracker

    with open_source(source or DEMO) as recording:
        figures = time_stages(Tracker(model=model, threads=threads), recording, frames)
    if as_json:
        print(json.dumps(figures))
        return
    print(f"{'stage':<16}{'median ms':>10}{'p99 ms':>10}")
    for stage, times in figures["stages"].items():
        print(f"{stage:<16}{times['median_ms']:>10.3f}{times['p99_ms']:>10.3f}")
    print(f"{figures['fps']:.0f} frames a second, with {figures['bodies']:.2f} bodies a frame")
