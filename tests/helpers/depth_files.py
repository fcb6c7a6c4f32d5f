"""Writers of small recordings, and plain encoders to test the decoding kernels against."""

import io
import json
import struct
from functools import partial

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from bonecast.sources import open_depth
from bonecast.system.errors import BonecastError

WIDTH, HEIGHT = 32, 24
PINHOLE = (30.0, 31.0, 15.0, 11.0)
LENS = [0.51, 0.52, 0.49, 0.4902, 0.55, -0.02, -0.003, 0.89, 0.086, -0.014, 0, 0, -7e-5, 2e-5]
CALIBRATION = json.dumps(
    {
        "CalibrationInformation": {
            "Cameras": [
                {
                    "Purpose": "CALIBRATION_CameraPurposePhotoVideo",
                    "Intrinsics": {"ModelParameters": LENS},
                    "Rt": {"Rotation": [1, 0, 0, 0, 1, 0, 0, 0, 1], "Translation": [-0.032, 0, 0]},
                    "SensorWidth": 4096,
                    "SensorHeight": 3072,
                },
                {
                    "Purpose": "CALIBRATION_CameraPurposeDepth",
                    "Intrinsics": {"ModelParameters": LENS},
                    "MetricRadius": 1.74,
                },
            ]
        }
    }
).encode()
ORBBEC_TYPES = {
    "OBProperty": "std_msgs/Header header\nuint32 propertyId\nuint8[] data\nuint32 datasize",
    "OBStreamProfileInfo": (
        "std_msgs/Header header\nuint8 streamType\nuint8 format\nfloat32[9] rotationMatrix\n"
        "float32[3] translationMatrix\nuint16 width\nuint16 height\nuint16 fps\n"
        "float32[4] cameraIntrinsic\nfloat32[8] cameraDistortion\nuint8 distortionModel"
    ),
}


def scenes(count, width=WIDTH, height=HEIGHT):
    """Millimetres of a noisy slope with holes. No two frames, and no two sides, are alike."""
    rng = np.random.default_rng(0)
    slope = 1500 + 900 * np.linspace(0, 1, width) + 300 * np.linspace(0, 1, height)[:, None]
    depth = slope + rng.integers(0, 9, (count, height, width)) + np.arange(count)[:, None, None]
    depth[:, 2:5, 3:11] = 0
    return depth.astype(np.uint16)


def depths(recording):
    return np.array([frame.depth for frame in recording])


def read_until_error(source, **options):
    """The depth of the frames before the error that a damaged source must end with."""
    good = []
    with pytest.raises(BonecastError) as error:
        for frame in open_depth(source, **options):
            good.append(frame.depth)
    assert "\n" not in str(error.value)
    return good, str(error.value)


def mutate(data, edits, cut):
    """`data` with (position, bytes) written over it, and cut to a length."""
    changed = bytearray(data)
    for position, patch in edits:
        position %= len(data)
        changed[position : position + len(patch)] = patch
    return bytes(changed[:cut])


def png(depth):
    file = io.BytesIO()
    Image.fromarray(depth).save(file, "PNG", compress_level=1)
    return file.getvalue()


def encode_rvl(depth):
    nibbles = []

    def put(number):
        while number > 7:
            nibbles.append(8 | number & 7)
            number >>= 3
        nibbles.append(number)

    values, at, last = depth.astype(np.int16).reshape(-1).tolist(), 0, 0
    while at < len(values):
        start = at
        while at < len(values) and values[at] == 0:
            at += 1
        put(at - start)
        start = at
        while at < len(values) and values[at] != 0:
            at += 1
        put(at - start)
        for value in values[start:at]:
            put(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
    digits = "".join(f"{nibble:x}" for nibble in nibbles) + "0" * (-len(nibbles) % 8)
    words = np.frombuffer(bytes.fromhex(digits), ">u4").astype("<u4")
    return struct.pack("<II", depth.shape[1], depth.shape[0]) + words.tobytes()


def encode_16z(values):
    """Uses every code: runs, pairs of nibbles, padding, and both escapes in both halves."""
    out, at = bytearray(struct.pack("<H", values[0])), 1

    def escape(at):
        step = values[at - 1] - values[at]
        return bytes([192 + step]) if abs(step) < 64 else struct.pack(">H", values[at])

    while at < len(values):
        steps = [values[k - 1] - values[k] for k in range(at, min(at + 2, len(values)))]
        if steps == [0, 0]:
            pairs = 2 if values[at + 2 : at + 4] == [values[at]] * 2 else 1
            out.append(0xE0 + pairs)
            at += 2 * pairs
        elif abs(steps[0]) > 6:
            out += b"\xff" + escape(at)
            at += 1
        else:
            low = 13 if len(steps) == 1 else steps[1] + 6 if abs(steps[1]) <= 6 else 15
            out += bytes([steps[0] + 6 << 4 | low]) + (escape(at + 1) if low == 15 else b"")
            at += 2
    return bytes(out)


def encode_oni_depth(codec, depth):
    if codec == b"NONE":
        return depth.astype("<u2").tobytes()
    if codec == b"16zP":
        return encode_16z(depth.reshape(-1).tolist())
    table, indices = np.unique(depth.reshape(-1), return_inverse=True)
    return struct.pack(f"<{len(table) + 1}H", len(table), *table) + encode_16z(indices.tolist())


def oni(frames, codec=b"16zT", old=False, payloads=None, **properties):
    """A colour stream and a depth stream. A property of None is left out."""

    def record(kind, node, fields=b"", payload=b""):
        undo = bytes(4 if old else 8)
        sizes = struct.pack("<IIII", kind, node, 20 + len(undo) + len(fields), len(payload))
        return b"NIR\0" + sizes + undo + fields + payload

    def named(name):
        return struct.pack("<I", len(name) + 1) + name.encode() + b"\0"

    height, width = frames[0].shape
    usual = {"xnMapOutputMode": struct.pack("<III", width, height, 30)}
    usual["xnFOV"] = struct.pack("<dd", 1.0, 0.8)
    parts = [b"NI10" + struct.pack("<BBHI12x", 1, 0, not old, 5 * old)]
    parts.append(record(0x0D, 1, named("Image") + struct.pack("<I4sI", 3, b"JPEG", len(frames))))
    parts.append(record(0x0D, 2, named("Depth") + struct.pack("<I4sI", 2, codec, len(frames))))
    for name, value in (usual | properties).items():
        if value is not None:
            parts.append(record(6, 2, named(name) + struct.pack("<I", len(value)) + value))
    parts.append(record(6, 1, named("xnMirror") + struct.pack("<IQ", 8, 1)))
    for k, payload in enumerate(payloads or (encode_oni_depth(codec, d) for d in frames)):
        stamp = struct.pack("<QI", 500_000 + 33_000 * k, k + 1)
        parts += [record(0x0A, 1, stamp, b"colour"), record(0x0A, 2, stamp, payload)]
    return b"".join([*parts, record(0x0B, 0)])


def mkv(
    frames, slots=None, calibration=CALIBRATION, offset=0, title=b"DEPTH", cues=True, pictures=None
):
    """An infrared track and a depth track at 25 fps, with frames in the given time slots.

    As in the recorder's files, only the first track has cues. With `pictures`, which are encoded,
    that is colour instead.
    """

    def box(code, *contents):
        body = b"".join(c.to_bytes(8) if isinstance(c, int) else c for c in contents)
        return bytes.fromhex(code) + (1 << 56 | len(body)).to_bytes(8) + body

    def track(number, name):
        bitmap = struct.pack(
            "<IiiHH4s20x", 40, width, height, 1, 16, b"MJPG" if name == b"COLOR" else b"b16g"
        )
        video = box("e0", box("b0", width), box("ba", height))
        numbers = box("d7", number), box("73c5", number), box("83", 1), box("23e383", 40_000_000)
        codec = box("86", b"V_MS/VFW/FOURCC"), box("63a2", bitmap)
        return box("ae", *numbers, box("536e", name), *codec, video)

    def cluster(slot, depth):
        images = [image.astype(">u2").tobytes() for image in (np.full_like(depth, 7), depth)]
        if pictures:
            images[0] = pictures[slots.index(slot)].ljust(len(images[0]), b"\0")
        blocks = (box("a3", bytes([129 + n, 0, 0, 128]), i) for n, i in enumerate(images))
        return box("1f43b675", box("e7", 200_000 + 40_000 * slot), *blocks)

    def index(start):
        places = (box("f7", 1) + box("f1", start + k * len(c)) for k, c in enumerate(clusters))
        times = (box("b3", 200_000 + 40_000 * slot) for slot in slots)
        return box(
            "1c53bb6b", *(box("bb", t, box("b7", p)) for t, p in zip(times, places, strict=True))
        )

    height, width = frames[0].shape
    slots = slots or range(len(frames))
    length = struct.pack(">d", 200_000 + 40_000 * slots[-1])
    name, kind = box("466e", b"calibration.json"), box("4660", b"application/octet-stream")
    attached = box("61a7", name, kind, box("465c", calibration or b""), box("46ae", 1))
    tag = box("67c8", box("45a3", b"K4A_START_OFFSET_NS"), box("4487", b"%d" % offset))
    head = b"".join(
        [
            box("1549a966", box("2ad7b1", 1000), box("4489", length)),
            box("1654ae6b", track(1, b"COLOR" if pictures else b"IR"), track(2, title)),
            box("1941a469", attached) if calibration else b"",
            box("1254c367", box("7373", box("63c0"), tag)),
        ]
    )
    clusters = list(map(cluster, slots, frames))
    if cues:
        head += index(len(head) + len(index(0)))
    return box("1a45dfa3", box("4282", b"matroska")) + box("18538067", head, *clusters)


class BagWriter:
    """Writes through `rosbags`. Kinds are `bag`, `db3` and `mcap`, with `-lz4` and the like."""

    def __init__(self, path, kind, chunk=5000):
        storage, _, compression = kind.partition("-")
        self._is_ros1, self._chunk, self._connections = storage == "bag", chunk, {}
        self._store = get_typestore(Stores.ROS1_NOETIC if self._is_ros1 else Stores.ROS2_HUMBLE)
        if self._is_ros1:
            self.path = self.file = path.with_suffix(".bag")
            self._writer = rosbag1.Writer(self.path)
            self._writer.chunk_threshold = chunk
            if compression:
                self._writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
            return
        self.path, self.file = path, path / f"{path.name}.{storage}"
        plugin = rosbag2.StoragePlugin["MCAP" if storage == "mcap" else "SQLITE3"]
        self._writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            self._writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)

    def __enter__(self):
        self._writer.open()
        return self

    def __exit__(self, *failure):
        self._writer.close()

    def write(self, topic, time, name, **fields):
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, name, typestore=self._store
            )
        encode = self._store.serialize_ros1 if self._is_ros1 else self._store.serialize_cdr
        data = encode(self._store.types[name](**fields), name)
        self._writer.write(self._connections[topic], round((time + 50) * 1e9), data)
        storage = getattr(self._writer, "storage", None)
        if hasattr(storage, "close_chunk") and storage.chunk.bio.tell() > self._chunk:
            storage.close_chunk()

    def text(self, topic, text, time=0):
        self.write(topic, time, "std_msgs/msg/String", data=text)

    def image(
        self,
        topic,
        time,
        pixels,
        encoding="16UC1",
        padding=0,
        frame="optical",
        stamp=None,
        data=None,
    ):
        rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
        self.write(
            topic,
            time,
            "sensor_msgs/msg/Image",
            header=self._header(stamp or time, frame),
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding=encoding,
            is_bigendian=int(pixels.dtype.byteorder == ">"),
            step=rows.shape[1],
            data=rows.reshape(-1) if data is None else np.frombuffer(data, np.uint8),
        )

    def compressed(self, topic, time, form, data):
        fields = {"format": form, "data": np.frombuffer(data, np.uint8)}
        header = self._header(time, "optical")
        self.write(topic, time, "sensor_msgs/msg/CompressedImage", header=header, **fields)

    def info(
        self,
        topic,
        pinhole=PINHOLE,
        terms=(),
        model="plumb_bob",
        frame="optical",
        size=None,
        binning=(0, 0),
        roi=(0, 0, 0, 0),
    ):
        """`roi` is left, top, height and width, as in the message."""
        fx, fy, cx, cy = pinhole
        arrays = {"d": terms, "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1], "r": np.eye(3).reshape(-1)}
        arrays["p"] = [fx - 1, 0, cx, 0, 0, fy - 1, cy, 0, 0, 0, 1, 0]
        self.write(
            topic,
            0,
            "sensor_msgs/msg/CameraInfo",
            header=self._header(0, frame),
            **dict(zip(("width", "height"), size or (WIDTH, HEIGHT), strict=True)),
            distortion_model=model,
            **{k.upper() if self._is_ros1 else k: np.array(v, float) for k, v in arrays.items()},
            binning_x=binning[0],
            binning_y=binning[1],
            roi=self._store.types["sensor_msgs/msg/RegionOfInterest"](*roi, False),
        )

    def transforms(self, topic, time, links, stamp=None):
        """Each link is a parent, a child, and x y z qx qy qz qw."""
        name = "tf2_msgs/msg/TFMessage"
        if name not in self._store.types:
            self._store.register(
                get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name)
            )
        vector, quaternion, transform, stamped = (
            self._store.types[f"geometry_msgs/msg/{kind}"]
            for kind in ("Vector3", "Quaternion", "Transform", "TransformStamped")
        )
        made = [
            stamped(
                self._header(stamp or time, parent),
                child,
                transform(vector(*row[:3]), quaternion(*row[3:])),
            )
            for parent, child, row in links
        ]
        self.write(topic, time, name, transforms=made)

    def orbbec(self, frames, properties, terms=(0,) * 8, model=4, encoding="mono16", color=None):
        """Depth, infrared and metadata as version 2 of Orbbec's SDK records them."""
        for name, text in ORBBEC_TYPES.items():
            self._store.register(get_types_from_msg(text, f"custom_msg/msg/{name}"))
        header = self._header(1, "")
        for number, value in properties.items():
            fields = {"propertyId": number, "data": np.frombuffer(value, np.uint8)}
            name = "custom_msg/msg/OBProperty"
            self.write("/cam/property", 0, name, header=header, datasize=len(value), **fields)
        for k, depth in enumerate(frames):
            self.image("/cam/sensor_1/frameType_1", 7 + k / 30, depth // 2, "mono16")
            packed = None if encoding == "mono16" else encode_rvl(depth)[8:]
            self.image("/cam/sensor_3/frameType_3", 7 + k / 30, depth, encoding, data=packed)
        write_profile = partial(
            self.write,
            time=7,
            name="custom_msg/msg/OBStreamProfileInfo",
            header=header,
            streamType=3,
            format=8,
            rotationMatrix=np.eye(3, dtype="f4").reshape(-1),
            translationMatrix=np.ones(3, "f4"),
            width=WIDTH,
            height=HEIGHT,
            fps=30,
            cameraIntrinsic=np.array(PINHOLE, "f4"),
            cameraDistortion=np.array(terms, "f4"),
            distortionModel=model,
        )
        write_profile("/cam/streamProfileType_3")
        if color:
            self.image("/cam/sensor_2/frameType_2", 7, frames[0], "MJPG", data=color)
            write_profile("/cam/streamProfileType_2")

    def _header(self, time, frame):
        stamp = self._store.types["builtin_interfaces/msg/Time"](*divmod(round(time * 1e9), 10**9))
        return self._store.types["std_msgs/msg/Header"](*[0][: self._is_ros1], stamp, frame)


def freenect_dump(folder, seconds):
    """Flat frames of disparity 800, 801 and so on, between accelerometer readings."""
    names = []
    for k, time in enumerate(seconds):
        stamp = f"{1000 + time:f}-{round(time * 60e6) % 2**32}"
        names += [f"a-{stamp}.dump", f"d-{stamp}.pgm"]
        (folder / names[-2]).write_bytes(bytes(12))
        pixels = np.full((480, 640), 800 + k, "<u2")
        (folder / names[-1]).write_bytes(b"P5 640 480 65535\n" + pixels.tobytes())
    (folder / "INDEX.txt").write_text("".join(f"{name}\n" for name in names))
    return folder
