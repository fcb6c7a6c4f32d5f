"""The file formats by name. Each is imported only when it is used."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.export.writer import Destination, Writer
    from bonecast.scene.scene import Space
    from bonecast.scene.track import About

Format = Literal["csv", "jsonl", "glb", "bvh", "trc", "c3d", "azure", "angles", "mot"]
PER_PERSON: tuple[Format, ...] = ("bvh", "trc", "c3d", "mot")
"""The formats that make a file for each person."""
EXTENSIONS: dict[Format, str] = {
    name: {"azure": ".json", "angles": ".angles.csv"}.get(name, f".{name}")
    for name in get_args(Format)
}
_BESIDE_TRC = (".osim", ".xml")


def format_of(path: "Destination | None", name: str | None = None) -> Format:
    """The format called `name`, or else the one that the path's extension stands for."""
    if name is None:
        if path is None:
            return "jsonl"
        ending = Path(path).name.lower()
        if not (fitting := [known for known, end in EXTENSIONS.items() if ending.endswith(end)]):
            raise BonecastError(
                f"the name {path} tells no format; end it with one of "
                f"{', '.join(EXTENSIONS.values())}, or give `format`"
            )
        return max(fitting, key=lambda known: len(EXTENSIONS[known]))
    for known in EXTENSIONS:
        if name.lower() == known:
            return known
    raise BonecastError(f"no format is called {name!r}; give one of {', '.join(get_args(Format))}")


def format_behind(file: Path) -> Format:
    """The format whose writer made a file, if every output was named by its extension."""
    return "trc" if file.suffix in _BESIDE_TRC else format_of(file)


def open_writer(
    path: "Destination | None",
    format: str | None = None,
    *,
    space: "Space | None" = None,
    about: "About | None" = None,
    output_rate: float | None = None,
    with_orientations: bool = False,
    opensim_model: "Destination | None" = None,
) -> "Writer":
    """A writer for a file, or for standard output if `path` is None.

    Args:
        format: A key of `EXTENSIONS`. By default, what the extension says.
        space: By default camera for CSV and JSON Lines, and world for the others. Azure Kinect's
            JSON is always in the camera's axes, and MOT in the world's.
        about: What is known of the run.
        output_rate: Frames a second in GLB, BVH, TRC, C3D and MOT, to which the motion is
            resampled at its own speed. By default the recording's, or else 30.
        with_orientations: Add bone rotations and joint angles to JSON Lines.
        opensim_model: An `.osim` file for the set-up beside a TRC file, instead of a simple model.

    Raises:
        BonecastError: The format is unknown, or `path` cannot be written.
    """
    from bonecast.scene.track import About

    about = about or About()
    match format := format_of(path, format):
        case "csv":
            from bonecast.export.csv_writer import CsvWriter

            return CsvWriter(path, ahead=about.ahead, space=space or "camera")
        case "jsonl":
            from bonecast.export.jsonl_writer import JsonlWriter

            return JsonlWriter(
                path, about=about, space=space or "camera", with_orientations=with_orientations
            )
        case "azure":
            from bonecast.export.azure import AzureWriter

            return AzureWriter(path, source=str(about.details.get("source", "")))
        case "angles":
            from bonecast.export.angles_csv import AnglesCsvWriter

            return AnglesCsvWriter(path, space=space or "world")

    from bonecast.export import bvh, c3d, trc
    from bonecast.export.opensim import model, mot
    from bonecast.export.per_person import Encoder, PerPersonWriter

    if path is None:
        raise BonecastError(f"{format} needs a file of its own, which no pipe can be; name a file")
    if about.is_stills:
        raise BonecastError(
            f"{format} is for motion, but these are unrelated stills; write CSV, "
            "or, if they are a video, track them with its frames a second as `rate`"
        )
    space = "world" if format == "mot" else space or "world"
    fps = (about.fps or 30.0) if output_rate is None else output_rate
    if format == "glb":
        from bonecast.export.gltf.writer import GlbWriter

        return GlbWriter(path, fps=fps, space=space)
    own_model = model.read_model(Path(opensim_model)) if opensim_model else None
    encoders: dict[str, Callable[[str, float], Encoder]] = {
        "bvh": bvh.BvhEncoder,
        "trc": partial(trc.TrcEncoder, space=space, model=own_model),
        "c3d": c3d.C3dEncoder,
        "mot": mot.MotEncoder,
    }
    encoder = encoders[format]
    return PerPersonWriter(path, encoder, fps=fps, space=space, with_rotations=format == "bvh")
