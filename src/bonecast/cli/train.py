"""`bonecast train`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import Cores, Scheduler, Seed, output_option
from bonecast.cli.output_options import parse_floor
from bonecast.cli.predict import check_output
from bonecast.cli.progress import Progress
from bonecast.cli.train_parts import wrote_model
from bonecast.system.errors import BonecastError


def train(
    mocap: Annotated[Path, typer.Option(metavar="DIR", help="A folder of BVH motion capture.")],
    output: Annotated[Path, output_option("MODEL", "The model file to write.")],
    preset: Annotated[
        Literal["shipped", "full", "smoke"],
        typer.Option(
            help="'shipped' trains for as long as the shipped model was trained, 'full' makes one "
            "of that size in a few hours, and 'smoke' is a quick trial."
        ),
    ] = "full",
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL|shipped",
            help="Fit this model's networks further on fresh scenes.",
        ),
    ] = None,
    only: Annotated[
        Literal["refiner", "follower", "calibration", "dense"] | None,
        typer.Option(
            help="Fit just this one. The dense network is an .onnx file of its own, and the "
            "others need --from."
        ),
    ] = None,
    clips: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="With --only dense, also learn from these labelled clips."
        ),
    ] = None,
    regrow: Annotated[
        bool, typer.Option("--regrow", help="With --from, grow new trees as well.")
    ] = False,
    scenes: Annotated[
        int | None,
        typer.Option(metavar="N", min=500, max=2_000_000, help="Scenes for each network."),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1000, help="Passes over those scenes.")
    ] = None,
    window: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=500,
            max=2_000_000,
            help="Fit to the latest N scenes while the others render. For a GPU.",
        ),
    ] = None,
    batch: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=16,
            max=16_384,
            help="Examples in each step, in place of 256, or 32 for dense.",
        ),
    ] = None,
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Tune to this camera: kinect1, kinect2, d435, azure-nfov or azure-wfov.",
        ),
    ] = None,
    floor: Annotated[
        str | None,
        typer.Option(
            metavar="HEIGHT,PITCH", help="Tune to this mounting, in metres and degrees down."
        ),
    ] = None,
    seed: Seed = 0,
    scale: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            max=16,
            help="Grow each tree from N times the scenes. With 'full', 8 makes a million in all.",
        ),
    ] = 1,
    device: Annotated[
        str, typer.Option(metavar="cpu|cuda", help="With cuda, fit the networks on a GPU.")
    ] = "cpu",
    cores: Cores = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Start a cluster of N workers on this machine."),
    ] = None,
    scheduler: Scheduler = None,
    fresh: Annotated[
        bool | None,
        typer.Option(
            help="Render new scenes throughout the fits, instead of repeating one set. "
            "A cluster does so by default.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Train a model on synthetic scenes. Run it again to resume an interrupted run."""
    from bonecast.detection import dense
    from bonecast.detection.model import SHIPPED, Model
    from bonecast.system.concurrency import usable_cores
    from bonecast.system.files import draft_of
    from bonecast.train import recipes, training
    from bonecast.train.dense import training as dense_training
    from bonecast.train.synth.mountings import Setup

    is_dense = only == "dense"
    check_output(output, ())
    if is_dense != dense.is_dense_file(output):
        raise BonecastError(
            "the dense network, and it alone, is an .onnx file; give --only dense with -o NAME.onnx"
        )
    if workers and scheduler is not None:
        raise BonecastError("--workers starts a cluster and --scheduler joins one; give only one")
    if is_dense and (regrow or scale > 1 or fresh is False):
        raise BonecastError(
            "the dense network has no trees, and always learns from fresh scenes; "
            "leave out --regrow, --scale and --no-fresh"
        )
    if clips is not None and not is_dense:
        raise BonecastError("only the dense network learns from clips; add --only dense")
    if start is None and not is_dense and (only is not None or regrow):
        raise BonecastError("--only and --regrow work on an existing model; give that with --from")
    if start is not None and scale > 1 and not regrow:
        raise BonecastError("--scale is for new trees; add --regrow, or give --scenes")
    if regrow and only not in (None, "refiner"):
        raise BonecastError("the refiner must learn new trees' votes; give --only refiner")
    if window is not None and fresh is False:
        raise BonecastError("--window renders throughout the fits; leave out --no-fresh")
    shipped = dense.SHIPPED if is_dense else SHIPPED
    parent = None if start is None else shipped if start == "shipped" else Path(start)
    recipe: Any = (dense_training if is_dense else recipes).PRESETS[preset]
    changes = {
        "setup": None if camera is None and floor is None else Setup(camera, parse_floor(floor)),
        "window_shards": window and window // recipe.shard_scenes,
        "batch": batch,
    }
    for network in ("dense",) if is_dense else training.NETWORKS:
        lengths = (scenes and scenes // recipe.shard_scenes, epochs)
        changes |= dict(zip(recipes.LENGTH_SETTINGS[network], lengths, strict=True))
    recipe = replace(recipe, **{name: new for name, new in changes.items() if new is not None})
    if scale > 1:  # leaves grow with the scenes, so that the trees keep their size
        growth = replace(recipe.growth, least_pixels=scale * recipe.growth.least_pixels)
        recipe = replace(recipe, tree_shards=scale * recipe.tree_shards, growth=growth)
    options: dict[str, Any] = {"seed": seed, "cores": cores or usable_cores(), "device": device}
    options["backend"] = None
    if (where := workers or scheduler) is not None:
        from bonecast.train.cluster import cluster_backend

        options["backend"] = partial(cluster_backend, where)
    work = output.with_name(f"{output.name}.work")
    try:
        with Progress() as report:
            if is_dense:
                content = dense_training.train_dense(
                    mocap, work, recipe, report=report, start=parent, clips=clips, **options
                )
                with draft_of(output) as draft:
                    draft.write_bytes(content)
            else:
                training.train(
                    mocap,
                    work,
                    recipe,
                    report=report,
                    start=None if parent is None else Model.load(parent),
                    regrow=regrow,
                    fresh=fresh,
                    networks=[name for name in training.NETWORKS if only in (None, name)],
                    **options,
                ).save(output)
    except KeyboardInterrupt as interruption:
        interruption.add_note("run the same command to resume")
        raise
    training.discard_checkpoints(work)
    say(wrote_model(output))
