"""Live chances to CSV, a frame at a time."""

import csv
import io

from bonecast.export.writer import Destination, TextWriter
from bonecast.forecast.tells.live import Tells
from bonecast.scene.scene import Scene, Space

_FORMULA_STARTS = ("=", "+", "-", "@")


class ChanceWriter(TextWriter):
    """Takes skeletons, and streams one row for each person and outcome, or only the calls."""

    def __init__(
        self,
        path: Destination | None,
        tells: Tells,
        space: Space = "camera",
        *,
        calls: bool = False,
    ) -> None:
        super().__init__(path, "frame,time,person,outcome,probability\n", space)
        self._tells, self._only_calls = tells, calls

    def _add(self, scene: Scene) -> None:
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        for body in scene.bodies:
            chances = self._tells.observe(scene, body)
            if self._only_calls:
                call = self._tells.call
                chances = {} if call is None else {call: chances[call] * self._tells.coming}
            for outcome, chance in chances.items():
                # The apostrophe keeps a spreadsheet from running the label as a formula.
                label = "'" * outcome.startswith(_FORMULA_STARTS) + outcome
                table.writerow([scene.index, f"{scene.time:.6f}", body.id, label, f"{chance:.4f}"])
        if rows := text.getvalue():
            self._emit(rows)
