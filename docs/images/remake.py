"""Make the README's screenshot and animation from the bundled clip and the shipped model.

python docs/images/remake.py

It needs the dev extra, and `chromium` on the PATH.
"""

import shutil
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import bonecast
from bonecast.cli import app
from bonecast.cli.options import DEMO
from bonecast.viewer.app import Viewer
from bonecast.viewer.playback import TrackedPlayback

SCREENSHOT, ANIMATION = (Path(__file__).with_name(name) for name in ("viewer.webp", "demo.gif"))
FRAME = 57  # of the screenshot


def screenshot(url: str) -> Image.Image:
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(url)
        page.get_by_text("Frame 0", exact=True).wait_for()
        page.get_by_label("Mesh").check()
        page.get_by_label("Go to (s)").fill(f"{FRAME / 30:.3f}")
        page.get_by_label("Go to (s)").blur()
        page.get_by_text("How far each method was off").wait_for()
        return Image.open(BytesIO(page.screenshot())).convert("RGB")


def open_demo(name: str = "") -> TrackedPlayback:
    return TrackedPlayback(bonecast.open_depth(DEMO), {})


def main() -> None:
    with Viewer(open_demo, open_demo, host="127.0.0.1", port=0, folder=DEMO, paused=True) as viewer:
        viewer.show(open_demo).wait()
        viewer.start()
        screenshot(viewer.server.url).save(SCREENSHOT, quality=80, method=6)
    app(["render", str(DEMO), "-o", str(ANIMATION), "--width", "360"], standalone_mode=False)
    for image in (SCREENSHOT, ANIMATION):
        print(f"{image.name}: {image.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
