"""The time from starting `bonecast track` to its first skeleton, and its peak memory.

    python benchmarks/footprint.py CLIP

CLIP is a folder of PNGs with somebody in its first frame. It is tracked as it is, and repeated ten
times over. This needs Linux.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter


def run(clip: Path) -> tuple[float, float]:
    """Seconds to the first row, and peak megabytes."""
    command = [sys.executable, "-m", "bonecast", "track", str(clip)]
    start = perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    times = [perf_counter() - start for number, _ in enumerate(process.stdout) if number == 1]
    _, status, usage = os.wait4(process.pid, 0)
    if status or not times:
        sys.exit(f"`bonecast track {clip}` failed or found nobody")
    return times[0], usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    clip = parser.parse_args().clip.resolve()
    frames = sorted(clip.glob("depth/*.png"))
    run(clip)  # compiles the kernels if need be
    seconds, megabytes = map(statistics.median, zip(*(run(clip) for _ in range(3)), strict=True))
    print(f"First skeleton after {seconds:.2f} s; {megabytes:.0f} MB for {len(frames)} frames")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(clip / "camera.json", folder)
        for number, frame in enumerate(frames * 10):
            Path(folder, f"{number:06d}.png").symlink_to(frame)
        print(f"{run(Path(folder))[1]:.0f} MB for {10 * len(frames)} frames")


if __name__ == "__main__":
    main()
