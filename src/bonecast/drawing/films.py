"""Any number of pictures to an .mp4, a .gif or a contact sheet, in a fixed amount of memory."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain, takewhile
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from bonecast.drawing.palette import HEAT, JOINT_COLOURS, NIGHT, PART_COLOURS, PEOPLE
from bonecast.drawing.picture import caption
from bonecast.system.errors import BonecastError
from bonecast.system.files import claimed, draft_of

Shot = tuple[float, Callable[[], Image.Image]]
"""Seconds, which a sheet shows and a film counts from its first, and what draws the picture."""

_SUFFIXES = (".mp4", ".gif", ".png")
_COLUMNS, _TILES, _GAP = 4, 12, 4
_MOST_KEPT = 8 * _TILES  # shots to choose the tiles from
_NOISE = 9  # levels of 255 by which a GIF's pixel must change to be stored again
# Most of depth's noise is new in each frame, so a search for motion takes long and saves little.
_H264 = {"crf": "21.5", "preset": "ultrafast", "x264-params": "cabac=1:8x8dct=1:deblock=0,0"}
_SWATCHES = np.vstack([PEOPLE, JOINT_COLOURS, PART_COLOURS, HEAT[::16]]).astype(np.uint8)


def check_film(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise BonecastError(f"cannot render to {path}; give a name that ends in .mp4, .gif or .png")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise BonecastError(f"cannot write {path}; give a file in an existing folder")


def write_film(path: Path, shots: Iterable[Shot], *, until_interrupted: bool = False) -> None:
    """Write the kind of file that the suffix names. It appears whole or not at all.

    Args:
        until_interrupted: Take Ctrl-C as the end of the shots, as it is for a camera.
    """
    check_film(path)
    kind, target = path.suffix.lower()[1:], path.resolve()
    with claimed(path), draft_of(target) as draft:
        try:
            draft.touch()
        except OSError as error:
            raise BonecastError(f"cannot write {path} ({error.strerror}); choose another") from None
        rest = _until_interrupted(shots) if until_interrupted else iter(shots)
        if (first := next(rest, None)) is None:
            raise BonecastError("there is no frame to draw; give a source that has some")
        try:
            if kind == "png":
                contact_sheet(chain([first], rest)).save(draft, "png")
            else:
                timed = ((time - first[0], draw) for time, draw in chain([first], rest))
                _encode(draft, kind, first[1](), timed)
        except av.FFmpegError as error:
            raise BonecastError(
                f"cannot write {path} ({error.strerror}); free space, or give a smaller `width`"
            ) from None


def contact_sheet(shots: Iterable[Shot]) -> Image.Image:
    """Up to twelve pictures, spread from the first to the last, each with its time."""
    kept: list[Shot] = []
    every, last = 1, []
    for count, shot in enumerate(shots):
        last = [shot] if count % every else []
        if not last:
            kept.append(shot)
        if len(kept) > _MOST_KEPT:
            kept, every = kept[::2], 2 * every
    kept += last
    places = np.linspace(0, len(kept) - 1, min(len(kept), _TILES)).round().astype(int)
    tiles = [(kept[place][0], kept[place][1]()) for place in places]
    width, height = (side + _GAP for side in tiles[0][1].size)
    columns, rows = min(len(tiles), _COLUMNS), -(-len(tiles) // _COLUMNS)
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), NIGHT)
    for n, (time, tile) in enumerate(tiles):
        caption(tile, f"{time:.2f} s")
        sheet.paste(tile, (_GAP + n % _COLUMNS * width, _GAP + n // _COLUMNS * height))
    return sheet


def _until_interrupted(shots: Iterable[Shot]) -> Iterator[Shot]:
    """The signal is only noted, since it would as often arrive in the middle of encoding."""
    interrupted = threading.Event()
    before = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield from takewhile(lambda _: not interrupted.is_set(), shots)
    finally:
        signal.signal(signal.SIGINT, before)


def _encode(path: Path, kind: str, sample: Image.Image, shots: Iterable[Shot]) -> None:
    is_gif = kind == "gif"
    # A GIF counts hundredths of a second, and browsers slow down frames of under two.
    tick, least = (Fraction(1, 100), 2) if is_gif else (Fraction(1, 1000), 1)
    size = sample.size if is_gif else (sample.width + 1 & ~1, sample.height + 1 & ~1)
    convert = _indexer(sample) if is_gif else _yuv_converter()
    options = {} if is_gif else {"movflags": "faststart"}
    with av.open(str(path), "w", format=kind, options=options) as film:
        stream = film.add_stream("gif") if is_gif else film.add_stream("h264", rate=30)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.pix_fmt = "pal8" if is_gif else "yuv420p"
        stream.time_base = codec.time_base = tick
        if not is_gif:
            codec.options = _H264
            codec.thread_type = "FRAME"  # so that frames are encoded while the next is drawn
        due = 0
        for time, draw in shots:
            if (ticks := round(time / tick)) >= due:
                frame = convert(image if (image := draw()).size == size else image.resize(size))
                frame.pts, frame.time_base, due = ticks, tick, ticks + least
                film.mux(stream.encode(frame))
        film.mux(stream.encode())


def _yuv_converter() -> Callable[[Image.Image], av.VideoFrame]:
    """On this thread alone, which would otherwise wait for cores that the encoder has."""
    reformat = partial(VideoReformatter().reformat, format="yuv420p", threads=1)
    return lambda image: reformat(av.VideoFrame.from_image(image))


def _indexer(sample: Image.Image) -> Callable[[Image.Image], av.VideoFrame]:
    """One palette for a whole GIF: nothing flickers, and what stands still is stored once."""
    own = sample.quantize(255 - len(_SWATCHES)).getpalette() or []
    colours = np.vstack([np.reshape(own, (-1, 3)), _SWATCHES]).astype(np.uint8)
    palette = Image.new("P", (1, 1))
    palette.putpalette(colours.tobytes())
    argb = np.zeros((256, 4), np.uint8)  # the spare entries are transparent
    argb[: len(colours), 0], argb[: len(colours), 1:] = 255, colours

    held = np.array(sample, np.int16)

    def convert(image: Image.Image) -> av.VideoFrame:
        pixels = np.asarray(image)
        changed = (np.abs(pixels - held) > _NOISE).any(axis=-1)
        held[changed] = pixels[changed]
        image = Image.fromarray(held.astype(np.uint8))
        indices = np.asarray(image.quantize(palette=palette, dither=Image.Dither.NONE))
        return av.VideoFrame.from_ndarray((indices, argb), format="pal8")  # type: ignore[arg-type]

    return convert
