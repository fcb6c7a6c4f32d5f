"""Time MediaPipe Pose. `peer.py` runs this in MediaPipe's own environment.

Takes `model_complexity`, and the frames to warm up on and to time. Prints milliseconds as JSON.
"""

import json
import sys
from time import perf_counter

import mediapipe
import numpy as np
from PIL import Image
from skimage.data import astronaut


def main() -> None:
    complexity, warm_up, timed = map(int, sys.argv[1:])
    photo = np.array(Image.fromarray(astronaut()).resize((640, 480)))
    milliseconds = []
    with mediapipe.solutions.pose.Pose(
        static_image_mode=False, model_complexity=complexity
    ) as pose:
        for _ in range(warm_up + timed):
            start = perf_counter()
            result = pose.process(photo)
            milliseconds.append((perf_counter() - start) * 1000)
            if result.pose_landmarks is None:
                sys.exit("MediaPipe found no pose in the photo, so its time would mean nothing")
    print(json.dumps(milliseconds[warm_up:]))


if __name__ == "__main__":
    main()
