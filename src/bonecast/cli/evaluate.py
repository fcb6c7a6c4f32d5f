"""`bonecast evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from bonecast.cli.options import AsJson, ModelFile, PresetName
from bonecast.cli.progress import Progress
from bonecast.system.errors import BonecastError

_TOTALS = {
    "frames": "Labelled frames",
    "within_10cm": "Joints within 10 cm",
    "within_10cm_aligned": "The same, less each joint's constant offset",
    "within_10cm_seen": "Of those marked seen",
    "within_10cm_inferred": "Of those marked inferred",
    "mean_average_precision": "Joint mAP at 10 cm",
    "mpjpe_mm": "Mean joint error (MPJPE), mm",
    "mpjpe_aligned_mm": "The same, less each joint's constant offset",
    "2d_within_10cm": "2D labels within 10 cm across the view",
    "2d_within_10cm_aligned": "The same, less each joint's constant offset",
    "2d_error_px": "Mean error of 2D labels, pixels",
    "2d_swapped": "People with left and right swapped",
    "hota": "HOTA",
    "detection_accuracy": "Its detection accuracy (DetA)",
    "association_accuracy": "Its association accuracy (AssA)",
    "idf1": "IDF1",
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
    video: Annotated[
        bool, typer.Option("--video", help="Track through videos, and score their ids too.")
    ] = False,
    within: Annotated[
        list[float] | None,
        typer.Option(metavar="CM", help="Also give the share of joints this near. Repeat it."),
    ] = None,
    forest_only: Annotated[
        bool, typer.Option("--forest-only", help="Score the forest's strongest modes.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score the tracker on clips that have labels: 3D or 2D joints, counts or part maps.

    Each frame is tracked on its own, unless you give --video. A body belongs to a labelled person
    if their joints lie a median of under 0.6 m apart. Any other body is a ghost.

    The share of joints within 10 cm includes hidden joints, and counts all the joints of a missed
    person as wrong. Its aligned form first removes one constant offset for each joint, of at most
    12 cm (25 cm for the chest), since label sets place joints differently.

    MPJPE, the mean error of a joint, and the errors of angles cover only the people who were found.
    2D labels give the error in pixels, and the share within 10 cm across the view.

    Joint mAP is the average precision at 10 cm when joints are ranked by confidence. Per-part
    accuracy is the share of a part's pixels that get its label, averaged over parts. Calibration is
    the share within 10 cm in each tenth of confidence.

    HOTA and IDF1 say how well ids follow people, as TrackEval computes them. A body's similarity to
    a person falls from 1 to 0 as the median distance of their joints grows to 1.2 m.
    """
    from bonecast.evaluation.clips import score_clips
    from bonecast.tracking.tracker import Tracker

    distances = within or []
    for distance in distances:
        if not 0 < distance <= 100:
            raise BonecastError(f"`within` is {distance:g}; give centimetres, up to 100")
    tracker = Tracker(preset=preset, model=model, refine=not forest_only)
    with Progress() as report:
        figures = score_clips(tracker, folder, step, report, video=video, distances=distances)
    print(json.dumps(figures) if as_json else _tables(figures, distances))


def _tables(figures: dict[str, Any], distances: list[float]) -> str:
    titles = _TOTALS | {f"within_{cm:g}cm": f"Joints within {cm:g} cm" for cm in distances}
    lines = [
        f"{title:<46}{_cell(figures[key], 8)}" for key, title in titles.items() if key in figures
    ]
    for key in ("joints", "angles", "parts", "calibration"):
        if rows := figures.get(key):
            lines += ["", f"{key:<20}" + "".join(f"{c:>19}" for c in next(iter(rows.values())))]
            for name, row in rows.items():
                lines.append(f"{name:<20}" + "".join(_cell(value, 19) for value in row.values()))
    return "\n".join(lines)


def _cell(value: float | None, width: int) -> str:
    return ("-" if value is None else f"{value:.10g}").rjust(width)
