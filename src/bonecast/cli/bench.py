"""`bonecast bench`."""

import json
from typing import Annotated, Any

import typer

from bonecast.cli.options import DEMO, AsJson, Follow, ModelFile, PresetName, Threads
from bonecast.cli.source_options import OpenSource, with_source_options
from bonecast.system.errors import BonecastError


@with_source_options
def bench(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[SOURCE]", help="A recording or camera, instead of the bundled synthetic clip."
        ),
    ] = None,
    preset: PresetName = "default",
    model: ModelFile = None,
    follow: Follow = True,
    threads: Threads = 1,
    frames: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="Frames to time.")
    ] = 300,
    device: Annotated[
        str,
        typer.Option(
            metavar="cpu|cuda",
            help="With cuda, also check the GPU against the CPU and time batches.",
        ),
    ] = "cpu",
    as_json: AsJson = False,
    *,
    open_source: OpenSource,
) -> None:
    """Time each stage of tracking. Reading and decoding are not counted.

    With --device cuda, the exit status is 1 if the GPU's forest gives other leaves, people or modes
    than the CPU's, or if over 2% of the skeletons have a joint that differs by over 1 mm. That 2%
    allows for sums that the GPU adds up in another order.
    """
    from bonecast.evaluation.timing import check_and_time_gpu, time_stages
    from bonecast.tracking.tracker import Tracker

    with open_source(source or DEMO) as recording:
        if device == "cuda":
            figures = check_and_time_gpu(preset, model, threads, recording, frames)
        else:
            tracker = Tracker(
                preset=preset, model=model, follow=follow, threads=threads, device=device
            )
            figures = time_stages(tracker, recording, frames)
    if as_json:
        print(json.dumps(figures))
    else:
        _print_figures(figures)
    if not figures.get("agrees", True):
        raise BonecastError(
            "the GPU's results differ from the CPU's; use the device \"cpu\", "
            "and report these figures with the output of `nvidia-smi`"
        )


def _print_figures(figures: dict[str, Any]) -> None:
    print(f"{'stage':<16}{'mean ms':>10}{'median ms':>10}{'p99 ms':>10}")
    for stage, times in figures["stages"].items():
        print(f"{stage:<16}" + "".join(f"{ms:>10.3f}" for ms in times.values()))
    print(f"{figures['fps']:.0f} frames a second, with {figures['bodies']:.2f} bodies a frame")
    if "checks" not in figures:
        return
    print(
        f"In a batch: {figures['batch_survey_fps']:.0f} frames a second for the forest, "
        f"transfers included, and {figures['batch_fps']:.0f} with skeletons"
    )
    for route, check in figures["checks"].items():
        print(
            f"Against the CPU, {route}: of {check['frames']} frames, {check['other_leaves']} have "
            f"other leaves and {check['other_people']} other people; "
            f"of {check['people']} skeletons, {check['other_votes']} have a mode and "
            f"{check['other_joints']} a joint over 1 mm off; "
            f"the worst is {check['worst_joint_mm']:.4f} mm"
        )
