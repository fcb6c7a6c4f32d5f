"""`bonecast predict`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import FORMATS, AsJson, BvhUnit, Fps, LayoutName, Method, output_option
from bonecast.cli.progress import Progress
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

if TYPE_CHECKING:
    from bonecast.export.saved import MotionReader, SavedTracks
    from bonecast.forecast.predictor import Predictor
    from bonecast.scene.scene import Scene, Space

CsvOutput = Annotated[
    Path | None,
    output_option("CSV", "Where to write, instead of standard output."),
]


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if output.is_dir() or not output.parent.is_dir():
        raise BonecastError(f"cannot write {output}; give a file in an existing folder")
    if output.exists() and is_among(output, inputs):
        raise BonecastError(f"{output} is part of the input; choose another output file")


def csv_output(output: Path | None, inputs: Iterable[Path]) -> Path | None:
    """The checked value of `CsvOutput`, or None for standard output."""
    if output is None or output == Path("-"):
        return None
    check_output(output, inputs)
    if output.suffix.lower() not in ("", ".csv", ".txt"):
        raise BonecastError(f"cannot write {output}, as this command writes CSV; end it with .csv")
    return output


def predict(
    tracks: Annotated[Path, typer.Argument(metavar="TRACKS", help=f"Skeletons in {FORMATS}.")],
    output: CsvOutput = None,
    ahead: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How far to look ahead, up to 5.  [default: 0.2]"),
    ] = None,
    method: Method = "learned",
    decay: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="How fast ewma and damped forget, per second."),
    ] = None,
    half_life: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The same, as a half-life.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="A file from 'bonecast train-forecaster'."),
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Table each method's error instead.")
    ] = False,
    as_json: AsJson = False,
    layout: LayoutName = None,
    fps: Fps = None,
    bvh_unit: BvhUnit = None,
) -> None:
    """Add velocities and predicted positions to saved skeletons, or compare the methods."""
    from bonecast.export.saved import MotionReader
    from bonecast.forecast.predictor import METHODS, Predictor
    from bonecast.scene.motion import checked_horizon

    reader = MotionReader(fps, bvh_unit, layout)
    options = {"decay": decay, "half_life": half_life}
    given = {name: value for name, value in options.items() if value is not None}
    predictor = Predictor(method, model=model, **given)
    if ahead is not None:
        checked_horizon(ahead)
    output = csv_output(output, filter(None, [tracks, model]))
    if compare:
        if output:
            raise BonecastError("--compare prints a table and writes no file; leave out --output")
        predictors = [predictor if name == method else Predictor(name) for name in METHODS]
        _compare(reader, tracks, predictors, ahead, as_json)
        return
    if as_json:
        raise BonecastError("--json is for the table of --compare; add that, or leave it out")
    _write(reader, tracks, predictor, 0.2 if ahead is None else ahead, output)


def space_and_scenes(saved: "SavedTracks") -> tuple["Space", Iterator["Scene"]]:
    scenes = saved.sorted()
    first = list(islice(scenes, 1))
    return first[0].space if first else "camera", chain(first, scenes)


def _write(
    reader: "MotionReader", tracks: Path, predictor: "Predictor", ahead: float, output: Path | None
) -> None:
    from bonecast.export import Outputs, open_writer
    from bonecast.pipeline import write_scenes
    from bonecast.pipeline.playing import in_bursts
    from bonecast.pipeline.saved import with_predictions

    saved = reader.video(tracks)
    about = replace(saved.about.made_offline() if saved.is_offline else saved.about, ahead=ahead)
    space, scenes = space_and_scenes(saved)
    with (
        Outputs([open_writer(output, "csv", about=about, space=space)]) as outputs,
        Progress(plain=not output) as report,
    ):
        scenes = with_predictions(in_bursts(report.each("Predicting", scenes)), predictor, ahead)
        done = write_scenes(in_bursts(scenes), outputs).frames
    say(f"Looked {ahead:g} s ahead from {done} frames" + (f". Wrote {output}" if output else ""))


def _compare(
    reader: "MotionReader",
    tracks: Path,
    predictors: list["Predictor"],
    ahead: float | None,
    as_json: bool,
) -> None:
    from bonecast.evaluation.forecasts import HORIZONS, WARM_UP, mean_errors

    horizons = HORIZONS if ahead is None else (ahead,)
    people = list(reader.tracks(tracks).values())
    errors = {}
    with Progress() as report:
        for predictor in report.each("Comparing", predictors, len(predictors)):
            errors[predictor.method] = mean_errors(predictor, people, horizons).tolist()
    if not all(error > 1e-9 for error in errors["still"]):
        raise BonecastError(
            f"{tracks} has no movement to predict; give a video in which somebody moves for "
            f"over {WARM_UP + max(horizons):g} s, and an --ahead above 0"
        )
    rows = {
        name: [
            (round(1000 * error, 1), round(error / still, 3))
            for error, still in zip(row, errors["still"], strict=True)
        ]
        for name, row in errors.items()
    }
    if as_json:
        figures = {
            name: {"error_mm": [mm for mm, _ in row], "share": [share for _, share in row]}
            for name, row in rows.items()
        }
        print(json.dumps({"horizons": horizons, "methods": figures}))
        return
    print("Mean joint error, and its share of the error of standing still")
    print(f"{'method':<10}" + "".join(f"{f'{1000 * h:g} ms':>17}" for h in horizons))
    for name, row in rows.items():
        print(f"{name:<10}" + "".join(f"{mm:>8.1f} mm{share:>6.2f}" for mm, share in row))
