"""`bonecast evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from bonecast.cli.options import AsJson, ModelFile, PresetName
from bonecast.cli.progress import Progress

_TOTALS = {
    "frames": "Labelled frames",
    "within_10cm": "Joints within 10 cm",
    "within_10cm_aligned": "The same, less each joint's constant offset",
    "within_10cm_seen": "Of those marked seen",
    "within_10cm_inferred": "Of those marked inferred",
    "mean_average_precision": "Joint mAP at 10 cm",
    "people_found": "People found",
    "ghosts_per_frame": "Ghosts a frame",
    "right_count": "Frames with the right number of people",
    "part_accuracy": "Mean per-part accuracy",
    "calibration_error": "Mean gap between confidence and hit rate",
}


def evaluate(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A labelled clip, or a folder of them.")
    ],
    preset: PresetName = "default",
    model: ModelFile = None,
    step: Annotated[int, typer.Option(metavar="N", min=1, help="Score every Nth frame.")] = 1,
    forest_only: Annotated[
        bool, typer.Option("--forest-only", help="Score the forest's strongest modes.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score the tracker on clips that have joints.csv, people.json or part maps."""
    from bonecast.evaluation.clips import score_clips
    from bonecast.tracking.tracker import Tracker

    tracker = Tracker(preset=preset, model=model, refine=not forest_only)
    with Progress() as report:
        figures = score_clips(tracker, folder, step, report)
    print(json.dumps(figures) if as_json else _tables(figures))


def _tables(figures: dict[str, Any]) -> str:
    lines = [f"{title:<46}{figures[key]:>8g}" for key, title in _TOTALS.items() if key in figures]
    for key in ("joints", "parts", "calibration"):
        if rows := figures.get(key):
            lines += ["", f"{key:<20}" + "".join(f"{c:>20}" for c in next(iter(rows.values())))]
            for name, row in rows.items():
                lines.append(f"{name:<20}" + "".join(f"{value:>20g}" for value in row.values()))
    return "\n".join(lines)
