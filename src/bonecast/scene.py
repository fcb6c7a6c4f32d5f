"""What the tracker found in one frame."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True, eq=False)
class Body:
    """One person's skeleton. Rows follow `JOINTS`.

    Attributes:
        id: The person's number in this frame.
        positions: `(20, 3)` in metres, in the camera's axes.
        confidence: `(20,)`, the chance that each joint lies within 10 cm of the truth.
        seen: `(20,)`, true where the camera sees the joint, false where it is inferred.
    """

    id: int
    positions: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray
