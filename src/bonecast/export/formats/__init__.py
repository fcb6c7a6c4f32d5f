"""The one table of file formats for tracks, which writing, reading, help and the viewer go by.

A format's module is imported only when it is used.
"""

import codecs
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.export.formats.contents import Contents, Hints
    from bonecast.export.writer import Destination, Writer
    from bonecast.scene.scene import Space
    from bonecast.scene.track import About


class Format(NamedTuple):
    """One format.

    Attributes:
        endings: Of the names of its files. The first is the usual one.
        use: A few words for somebody who has to choose.
        writer: `module:name` in `export`, of what makes a `Writer` from a path and `WriteOptions`.
            If it has a file for each person, of an `Encoder`.
        reader: Likewise, of what makes `Contents` from a path and `Hints`.
        sign: What the start of its files matches, whatever their names.
        companions: The endings of other files that its writer makes.
        has_floor, has_details: Whether it has a place for the floor, and for `About.details`.
    """

    name: str
    endings: tuple[str, ...]
    use: str
    writer: str = ""
    reader: str = ""
    sign: bytes = b""
    companions: tuple[str, ...] = ()
    is_per_person: bool = False
    has_floor: bool = False
    has_details: bool = False

    def read(self, path: Path, hints: "Hints") -> "Contents":
        return resolve_name(f"bonecast.export.{self.reader}")(path, hints)


# fmt: off
FORMATS = {format.name: format for format in (
    Format("csv", (".csv", ".tsv", ".txt"), "a row for each joint",
           "formats.csv:write_csv", "formats.csv:open_csv", has_floor=True),
    Format("jsonl", (".jsonl",), "a line for each frame",
           "formats.jsonl:JsonlWriter", "formats.jsonl:open_jsonl",
           rb'\{.*"bonecast-tracks"', has_floor=True, has_details=True),
    Format("glb", (".glb",), "for Blender and game engines", "gltf.writer:GlbWriter"),
    Format("bvh", (".bvh", ".bvh.gz"), "for animation",
           "formats.bvh:BvhEncoder", "formats.bvh:open_bvh", b"HIERARCHY", is_per_person=True),
    Format("trc", (".trc",), "markers for OpenSim",
           "formats.trc:TrcEncoder", "formats.trc:open_trc",
           b"PathFileType", (".osim", ".xml"), is_per_person=True),
    Format("c3d", (".c3d",), "markers for biomechanics",
           "formats.c3d:C3dEncoder", "formats.c3d:open_c3d", b"\x02\x50", is_per_person=True),
    Format("azure", (".json",), "as Azure Kinect writes",
           "formats.azure:AzureWriter", "formats.azure:open_azure",
           rb'\{.*"k4abt_sdk_version"', has_floor=True, has_details=True),
    Format("angles", (".angles.csv",), "joint angles", "formats.tables:AnglesCsvWriter"),
    Format("mot", (".mot",), "joint angles for OpenSim",
           "formats.mot:MotEncoder", is_per_person=True),
    Format("coco", (".coco.json",), "keypoints for pycocotools",
           "formats.coco:CocoWriter", has_details=True),
    Format("npz", (".npz",), "plain NumPy arrays", "formats.npz:NpzWriter", has_details=True),
    Format("mcap", (".mcap",), "a ROS 2 bag", "ros.bag:McapWriter", has_details=True),
    Format("npy", (".npy",), "an array of joints", "", "formats.npy:open_npy", b"\x93NUMPY"),
)}
# fmt: on
WRITTEN = [format for format in FORMATS.values() if format.writer]
READ = [format for format in FORMATS.values() if format.reader]
EXTENSIONS = {format.name: format.endings[0] for format in WRITTEN}


def format_of(path: "Destination | None", name: str | None = None) -> str:
    """The format to write: that called `name`, or else the one that the path's extension tells."""
    if name is not None:
        if name.lower() not in EXTENSIONS:
            raise BonecastError(
                f"no format is called {name!r}; give one of {', '.join(EXTENSIONS)}"
            )
        return name.lower()
    if path is None:
        return "jsonl"
    ending = Path(path).name.lower()
    if not (fitting := [known for known, end in EXTENSIONS.items() if ending.endswith(end)]):
        raise BonecastError(
            f"the name {path} tells no format; end it with one of "
            f"{', '.join(EXTENSIONS.values())}, or give `format`"
        )
    return max(fitting, key=lambda known: len(EXTENSIONS[known]))


def format_behind(file: Path) -> str:
    """The format whose writer made a file, if every output was named by its extension."""
    return next((one.name for one in WRITTEN if file.suffix in one.companions), "") or format_of(
        file
    )


def format_named(path: Path) -> Format | None:
    """The format to read, as far as a file's name tells."""
    return next((one for one in READ if path.name.lower().endswith(one.endings)), None)


def format_in(path: Path, start: bytes) -> Format:
    """The format to read, by a file's first bytes, since a writer's `format` allows any name."""
    start, named = start.removeprefix(codecs.BOM_UTF8).lstrip(), format_named(path)
    if signed := [one for one in READ if one.sign and re.match(one.sign, start, re.DOTALL)]:
        return signed[0]
    if start.startswith(b"{"):
        return named if named is FORMATS["azure"] else FORMATS["jsonl"]
    return named if named and named.name != "jsonl" else FORMATS["csv"]


def open_writer(
    path: "Destination | None",
    format: str | None = None,
    *,
    space: "Space | None" = None,
    about: "About | None" = None,
    output_rate: float | None = None,
    with_orientations: bool = False,
    opensim_model: "Destination | None" = None,
    ros_frame: str | None = None,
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
        ros_frame: The camera's TF frame in a bag, instead of the one that its images name.

    Raises:
        BonecastError: The format is unknown, or `path` cannot be written.
    """
    from bonecast.export.per_person import PerPersonWriter
    from bonecast.export.writer import WriteOptions
    from bonecast.scene.track import About

    chosen = FORMATS[format_of(path, format)]
    if space == "map" and (chosen.is_per_person or chosen.name == "glb"):
        raise BonecastError(
            f"{chosen.name.upper()} files need to know which way is up, which the map's axes do "
            "not tell; leave out `space`, or write CSV or JSON Lines"
        )
    options = WriteOptions(
        about or About(), space, output_rate, with_orientations, opensim_model, ros_frame
    )
    maker = resolve_name(f"bonecast.export.{chosen.writer}")
    return PerPersonWriter(path, options, maker) if chosen.is_per_person else maker(path, options)
