"""Find a bag's depth topic and the CameraInfo that belongs to it."""

import re
from dataclasses import replace
from pathlib import Path

from bonecast.scene.camera import Camera
from bonecast.sources.intrinsics import from_matrix
from bonecast.sources.reader import Size, broken
from bonecast.sources.ros import orbbec
from bonecast.sources.ros.bag import Bag
from bonecast.sources.ros.messages import (
    DEPTH_TYPES,
    CameraInfo,
    ImageMessage,
    packed,
    parse_camera_info,
)
from bonecast.system.errors import BonecastError

_NOT_DEPTH = re.compile(
    r"(?<![a-z])(ir|infra(red)?|amplitude|intensity|confidence|disparity|thermal)(?![a-z])"
    r"|/frameType_(?!3$)",  # Orbbec numbers its streams
    re.IGNORECASE,
)
_TRANSPORT = re.compile("/(compressed|compressedDepth|zstd)$")
_RECTIFIED = re.compile("(?<![a-z])rect(ified)?(?![a-z])")


def first_image(bag: Bag, topic: str) -> ImageMessage:
    return ImageMessage(bag.first(topic), bag.topics[topic].type == "CompressedImage")


def choose_topic(bag: Bag, path: Path, wanted: str | None) -> str:
    encodings = {
        name: first_image(bag, name).encoding
        for name, topic in sorted(bag.topics.items())
        if topic.type.endswith("Image")
    }
    usable = [name for name, encoding in encodings.items() if encoding in DEPTH_TYPES]
    if (packing := encodings.get(orbbec.DEPTH_TOPIC)) and packing not in DEPTH_TYPES:
        raise packed(path, packing)
    candidates = [name for name in usable if not _NOT_DEPTH.search(name)]
    unusable = [name for name in encodings if name not in usable and "depth" in name.lower()]
    if wanted is None and not candidates and unusable and not bag.damage:
        encoding = encodings[unusable[0]] or "a lossy format"
        raise BonecastError(
            f"{path} has {unusable[0]} as {encoding}, which holds no distances; "
            "record it as 16UC1 or 32FC1, raw or with compressedDepth"
        )
    if not usable:
        if bag.damage:
            raise broken(path, 0, bag.damage)
        raise BonecastError(
            f"{path} has no 16UC1, mono16 or 32FC1 images; record the camera's depth topic too"
        )
    if wanted is not None:
        for name in usable:
            if name.lstrip("/") == wanted.lstrip("/"):
                return name
        raise BonecastError(
            f"{path} has no depth on {wanted}; give `topic` one of: {', '.join(usable)}"
        )
    if orbbec.DEPTH_TOPIC in usable:
        return orbbec.DEPTH_TOPIC
    likely = [
        name
        for name in candidates
        if (encodings[name] != "mono16" or "depth" in name.lower())
        and (not _TRANSPORT.search(name) or _TRANSPORT.sub("", name) not in usable)
    ]
    if not candidates:
        raise BonecastError(
            f"{path} has only infrared or the like, on {', '.join(usable)}; "
            "record the camera's depth too"
        )
    if len(likely) != 1:
        cause = "several depth topics" if likely else "no topic that is plainly depth"
        raise BonecastError(
            f"{path} has {cause}; choose one with `topic`: {', '.join(likely or candidates)}"
        )
    return likely[0]


def find_camera(bag: Bag, topic: str, size: Size) -> Camera | None:
    """The CameraInfo beside the topic, or else one for the same optical frame and size."""
    frame_id, base = first_image(bag, topic).frame_id, _TRANSPORT.sub("", topic)
    infos = {
        name: parse_camera_info(bag.first(name))
        for name, about in bag.topics.items()
        if about.type == "CameraInfo"
    }
    infos = {name: info for name, info in infos.items() if _fits(info, size)}
    if info := infos.get(f"{base.rpartition('/')[0]}/camera_info"):
        return _to_camera(info, base, size)
    parts = set(base.split("/"))
    related = [name for name, info in infos.items() if frame_id and info.frame_id == frame_id]
    nearest = max(related, key=lambda name: len(parts & set(name.split("/"))), default=None)
    return _to_camera(infos[nearest], base, size) if nearest else None


def _fits(info: CameraInfo, size: Size) -> bool:
    (_, _, width, height), (across, down) = info.roi, info.binning
    return bool(info.matrix[0]) and size in (info.size, (width // across, height // down))


def _to_camera(info: CameraInfo, topic: str, size: Size) -> Camera:
    """CameraInfo describes the whole sensor, before its region of interest and its binning."""
    if _RECTIFIED.search(topic):
        camera = from_matrix(info.size, info.rectified if info.rectified[0] else info.matrix)
    else:
        camera = from_matrix(info.size, info.matrix, info.model, info.distortion)
    if size == info.size:  # some drivers fill in binning and ROI, and have applied them already
        return camera
    # These are image_geometry's formulas, which keep each bin's first pixel.
    (left, top, _, _), (across, down) = info.roi, info.binning
    fx, fy = camera.fx / across, camera.fy / down
    cx, cy = (camera.cx - left) / across, (camera.cy - top) / down
    return replace(camera, width=size[0], height=size[1], fx=fx, fy=fy, cx=cx, cy=cy)
