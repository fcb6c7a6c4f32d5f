"""The same statistics of real and of simulated RealSense frames, at the working resolution.

    python benchmarks/stereo.py MOCAP RECORDING... [--picture sheet.png]

Each cell has the median over frames. Simulated ones add the 10th and 90th percentiles, since each
frame has a camera of its own.
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from bonecast import open_depth
from bonecast.detection.forest.working_image import FOCAL, resampler_for
from bonecast.train.synth.all_views import AllViews
from bonecast.train.synth.assets import load_assets
from bonecast.train.synth.mocap import list_clips
from bonecast.train.synth.scenes import SceneMaker

COLUMNS = (
    "Noise over 2 px",
    "Over 8 px",
    "Over 16 px",
    "Ramp, small step",
    "Ramp, large step",
    "Holes, %",
    "Shadow left",
    "Shadow right",
)
_FRAMES, _REACH = 60, 8  # an edge is measured over this many pixels to either side
_AT_3_M = 9000  # millimetres of depth there for each unit of nearness
_TILE = (340, 250)


def noise(nearness: np.ndarray, lag: int) -> float:
    """Millimetres at 3 m, from second differences along rows, which are zero on any plane."""
    bends = nearness[:, : -2 * lag] - 2 * nearness[:, lag:-lag] + nearness[:, 2 * lag :]
    sizes = np.abs(bends[~np.isnan(bends)])
    # The mean of the lower 70 % ignores edges and, unlike a median, is not quantised.
    return _AT_3_M * sizes[sizes <= np.quantile(sizes, 0.7)].mean() / 0.474 / np.sqrt(6)


def edges(nearness: np.ndarray) -> list[float]:
    """In pixels: ramps (a step over its steepest slope), then holes left and right of things."""
    runs = sliding_window_view(nearness[::2], 2 * _REACH + 2, axis=1).reshape(-1, 2 * _REACH + 2)
    runs = runs[np.abs(runs[:, -1] - runs[:, 0]) > 0.06]
    steps, holes = runs[:, -1] - runs[:, 0], np.isnan(runs).sum(axis=1)
    slopes = np.abs(np.diff(runs))
    centred = (holes == 0) & (slopes.argmax(axis=1) == _REACH)
    ramps, large = np.abs(steps[centred]) / slopes[centred, _REACH], np.abs(steps) > 0.15
    groups = ramps[~large[centred]], ramps[large[centred]]
    groups += holes[large & (steps > 0)], holes[large & (steps < 0)]
    return [group.mean() if len(group) > 10 else np.nan for group in groups]


def statistics(depth: np.ndarray) -> list[float]:
    nearness = 1000 / np.where(depth > 0, depth, np.nan)
    small, large, left, right = edges(nearness)
    noises = [noise(nearness, lag) for lag in (2, 8, 16)]
    return [*noises, small, large, 100 * np.mean(depth == 0), left, right]


def row(name: str, frames: list[np.ndarray], spread: bool) -> str:
    cells = []
    for values in np.array([statistics(frame) for frame in frames if frame.any()]).T:
        if np.isnan(values).all():
            cells.append("")
            continue
        low, middle, high = np.nanpercentile(values, (10, 50, 90))
        cells.append(f"{middle:.1f}" + spread * f" ({low:.1f} to {high:.1f})")
    return f"| {name} | {' | '.join(cells)} |"


def relief(depth: np.ndarray) -> Image.Image:
    """Lit from the upper left and tinted by depth, with holes in black."""
    metres = np.maximum(depth / 1000, 0.1)
    down, across = np.gradient(np.log(metres) * FOCAL)
    light = 0.55 + (0.2 * (across + down) + 0.35) / np.sqrt(across**2 + down**2 + 1)
    tint = 0.72 + 0.28 * np.cos(5 * np.log(metres)[..., None] + (0, 2.1, 4.2))
    return Image.fromarray((255 * tint * (light * (depth > 0))[..., None]).astype(np.uint8))


def real_frames(path: Path) -> list[np.ndarray]:
    """Working images, less their rim and with their holes unfilled."""
    return [
        frame.depth.reshape(-1)[resampler_for(frame.camera).sources[1:-1, 1:-1]]
        for frame in islice(open_depth(path), 0, 3 * _FRAMES, 3)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("recordings", type=Path, nargs="+")
    parser.add_argument("--picture", type=Path, help="draw four frames of each row")
    args = parser.parse_args()
    assets = load_assets(list_clips(args.mocap, "test"), "test", lambda *_: None)
    makers = {
        "Simulated `d435`": AllViews(assets, (0,), "d435"),
        "Simulated `stereo`": SceneMaker(assets, (0,), "stereo", staged=True),
    }
    sets = {path.stem: real_frames(path) for path in args.recordings}
    for name, maker in makers.items():
        depths = [maker.shot().depth for _ in range(_FRAMES)]
        sets[name] = [depth for depth in depths if np.mean(depth > 0) > 0.5]  # with a background
    print(f"| Frames | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    sheet = Image.new("RGB", (4 * _TILE[0], len(sets) * _TILE[1]))
    for line, (name, frames) in enumerate(sets.items()):
        print(row(name, frames, spread=name in makers))
        for place, frame in enumerate(frames[:: max(len(frames) // 4, 1)][:4]):
            sheet.paste(relief(frame), (place * _TILE[0], line * _TILE[1]))
    if args.picture:
        sheet.save(args.picture)


if __name__ == "__main__":
    main()
