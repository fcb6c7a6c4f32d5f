"""Stand-ins for makers' libraries, with the names and units that their own sources give.

Each is built on a `Device`, through which a test sends frames and pulls the plug.
"""

import ctypes
import os
import queue
import sys
import threading
from datetime import timedelta
from functools import cache
from pathlib import Path
from types import SimpleNamespace as Namespace
from unittest.mock import MagicMock
from xml.etree import ElementTree

import numpy as np

from bonecast.geometry import rigid
from bonecast.geometry.rotations import matrix_about
from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.sources.lenses import from_field_of_view
from bonecast.sources.live import azure, feed, kinect1, kinect2, oak, openni
from bonecast.sources.live import record3d as phone
from tests.helpers.depth_files import CALIBRATION, png, scenes

FRAME = scenes(1, 320, 288)[0]
KINECT2_FRAME = scenes(1, 512, 424)[0]
KINECT2_LENS = Camera(
    width=512,
    height=424,
    fx=365,
    fy=366,
    cx=251.5,
    cy=204.5,
    distortion=(0.09, -0.27, 0, 0, 0.1),
)
COLOR_POSE = rigid.compose(matrix_about(0, 0.5) @ matrix_about(2, 0.3), (0.025, 0, 0))
COLOR_VIEW = PlacedCamera(
    Camera(width=640, height=480, fx=525, fy=526, cx=315, cy=250, distortion=(0.04, 0, 0, 0, 0)),
    COLOR_POSE,
)
KINECT2_COLOR = PlacedCamera(
    Camera(width=1920, height=1080, fx=1060, fy=1061, cx=950, cy=530), COLOR_POSE
)
KINECT2_CUBICS = {  # a real camera's, from github.com/hanseuljun/kinect-to-hololens
    "x3y0": (4.33573e-4, 3.31803e-6),
    "x0y3": (3.11985e-6, 5.87018e-4),
    "x2y1": (4.89289e-5, 4.25902e-4),
    "x1y2": (3.29721e-4, 1.76095e-5),
    "x2y0": (7.53273e-4, -2.469e-4),
    "x0y2": (3.57279e-5, -9.45311e-4),
    "x1y1": (-7.61282e-4, 6.48708e-4),
    "x1y0": (0.633183, -5.78545e-3),
    "x0y1": (5.62461e-3, 0.632964),
    "x0y0": (0.17028, -3.70404e-4),
}


@cache
def picture(width, height):
    """RGB that is orange in its left half, and black in its right."""
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[:, : width // 2] = (200, 120, 40)
    return pixels


class Device:
    """The hardware behind a mock library, and the host's clock.

    Attributes:
        host_time: Seconds. It moves only when a frame arrives or the plug is pulled.
        is_unplugged: True from an unplugging until the library opens the camera again.
    """

    def __init__(self):
        self.host_time, self.is_unplugged = 0.0, False
        self._events = queue.SimpleQueue()

    def send(self, timestamp, after=1 / 30):
        """A frame stamped `timestamp` seconds, which arrives `after` seconds from now."""
        self._events.put((timestamp, after))

    def unplug(self, seconds=6):
        self._events.put((None, seconds))

    def open(self, *arguments):
        self.is_unplugged = False
        return 0

    def poll(self):
        """The next frame's timestamp, or None if there is none."""
        if self.is_unplugged:
            threading.Event().wait(0.005)
            return None
        try:
            timestamp, after = self._events.get(timeout=0.005)
        except queue.Empty:
            return None
        self.host_time += after
        self.is_unplugged = timestamp is None
        return timestamp


def install(name, monkeypatch):
    """Put a mock in place of a library that `LIBRARIES` names. Returns its device, and itself."""
    device = Device()
    library = LIBRARIES[name](device)
    monkeypatch.setattr(feed, "perf_counter", lambda: device.host_time)
    monkeypatch.setattr(phone, "perf_counter", lambda: device.host_time)
    monkeypatch.setattr(feed, "_RETRY", 0.001)
    monkeypatch.setattr(openni, "_STOP_DELAY", 0)
    monkeypatch.setattr(kinect2, "_use_sdk", lambda: name == "kinect_next")
    monkeypatch.setattr(os, "environ", dict(os.environ))
    if name == "freenect2":
        monkeypatch.setattr(kinect2, "_virtual_methods", library.virtual_methods)
    if name == "k4a":
        monkeypatch.setattr(azure, "load_sdk", lambda: library)
    elif name == "depthai":
        monkeypatch.setattr(oak, "import_package", lambda *names: library)
    elif driver := {"freenect": kinect1, "OpenNI2": openni}.get(name):
        monkeypatch.setattr(driver, "load_library", lambda *names: library)
    else:
        monkeypatch.setitem(sys.modules, name, library)
    return device, library


class K4a:
    """libk4a, with a first camera that is in use, and then the serial numbers 11 and 22."""

    def __init__(self, device):
        self.open, self.modes, self.held = set(), [], 0
        self._device, self._rows = device, np.pad(FRAME, ((0, 0), (0, 4)))

    def k4a_device_get_installed_count(self):
        return 3

    def k4a_device_open(self, index, handle):
        handle._obj.value = index
        self.open |= {index} - {0}
        return int(index == 0)

    def k4a_device_close(self, device):
        self.open.remove(device.value)

    def k4a_device_get_serialnum(self, device, buffer, size):
        self._fill(b"%d" % (11 * device.value), buffer, size)

    def k4a_device_get_raw_calibration(self, device, buffer, size):
        self._fill(CALIBRATION, buffer, size)

    def k4a_device_start_cameras(self, device, mode):
        self.modes.append((device.value, *np.frombuffer(mode._obj, np.int32).tolist()))
        return self._device.open()

    def k4a_device_stop_cameras(self, device):
        self.modes.append("stopped")

    def k4a_device_get_capture(self, device, capture, timeout):
        self._timestamp = self._device.poll()
        if self._timestamp is None:
            return 1 if self._device.is_unplugged else 2  # failed, or timed out
        self.held += 1
        return 0

    def k4a_capture_get_depth_image(self, capture):
        self.held += 1
        return 7

    def k4a_capture_get_color_image(self, capture):
        self.held += 1
        self._picture = np.frombuffer(png(np.zeros((720, 1280, 3), np.uint8)), np.uint8)
        return 8

    def k4a_image_get_size(self, image):
        return len(self._picture)

    def k4a_capture_release(self, handle):
        self.held -= 1

    k4a_image_release = k4a_capture_release

    def k4a_image_get_stride_bytes(self, image):
        return self._rows.strides[0]

    def k4a_image_get_buffer(self, image):
        return (self._picture if image.value == 8 else self._rows).ctypes.data

    def k4a_image_get_device_timestamp_usec(self, image):
        return round(self._timestamp * 1e6)

    def _fill(self, text, buffer, size):
        if buffer is not None:
            ctypes.memmove(buffer, text, min(len(text), size._obj.value))
        size._obj.value = len(text) + 1


def pyrealsense2(device):
    """Frames are stamped in milliseconds. An unplugged camera falls silent."""
    module, camera = MagicMock(), MagicMock()
    module.context.return_value.query_devices.return_value = [camera]
    sensor = camera.first_depth_sensor.return_value
    camera.query_sensors.return_value = [sensor]
    lens = Namespace(width=320, height=288, fx=250, fy=251, ppx=160, ppy=144, coeffs=[0] * 5)
    lens.model = Namespace(name="brown_conrady")
    video = answering(width=320, height=288, fps=30, get_intrinsics=lens)
    sensor.get_stream_profiles.return_value = [
        answering(format=module.format.z16, is_default=True, fps=30, as_video_stream_profile=video)
    ]
    sensor.get_depth_scale.return_value = float(np.float32(0.001))
    sensor.start = device.open

    def try_wait_for_frame(timeout):
        if (timestamp := device.poll()) is None:
            return False, None
        return True, answering(get_data=FRAME, get_timestamp=round(timestamp * 1e6) * 0.001)

    module.frame_queue.return_value.try_wait_for_frame = try_wait_for_frame
    return module


def freenect(device):
    """libfreenect, which calls back from its event loop with 32 bits of a 60 MHz counter."""
    library, disparity = MagicMock(), np.full((480, 640), 800, np.uint16)
    library.freenect_init.return_value = library.freenect_open_device.return_value = 0
    library.freenect_start_depth = device.open
    library.freenect_start_video.return_value = 0

    def copy_registration(handle):
        depth, distances = Camera.preset("kinect1"), np.arange(1, 10_001) / 1000
        places = COLOR_VIEW.pixels_of(depth.rays(depth.pixel_grid()) * 2)
        library.table = ((places + 0.5) * (256, 1)).astype(np.int32)
        library.shifts = (256 * 525 * 0.025 * (1 / 2 - 1 / distances)).astype(np.int32)
        shifts, table = (np.ctypeslib.as_ctypes(a.ravel()) for a in (library.shifts, library.table))
        return kinect1._Registration(zero_plane=(7.5, 2.4, 120, 0.1), shifts=shifts, places=table)

    library.freenect_copy_registration = copy_registration

    def process_events(context, timeout):
        if (timestamp := device.poll()) is not None:
            if library.freenect_start_video.called:
                callback = library.freenect_set_video_callback.call_args.args[1]
                callback(None, picture(640, 480).ctypes.data, 0)
            callback = library.freenect_set_depth_callback.call_args.args[1]
            callback(None, disparity.ctypes.data, round(timestamp * 60e6))
        return -1 if device.is_unplugged else 0

    library.freenect_process_events_timeout = process_events
    return library


def openni2(device):
    """The structures are the driver's own; tests with the real library check their layout."""
    library, modes = MagicMock(), (openni._Mode * 2)((100, 320, 288, 30), (200, 640, 480, 30))
    for name in ("Initialize", "DeviceOpen", "StreamSetProperty"):
        getattr(library, f"oni{name}").return_value = 0
    library.oniStreamStart = device.open
    library.oniGetExtendedError.return_value = b"Device disconnected"
    sensor = openni._Sensor(3, 2, modes)
    library.oniStreamGetSensorInfo.return_value = ctypes.pointer(sensor)
    frame = openni._Frame(address=FRAME.ctypes.data, width=320, height=288, stride=640)
    color = openni._Frame(address=picture(640, 480).ctypes.data, width=640, height=480, stride=1920)

    def create_stream(handle, sensor, stream):
        stream._obj.value = sensor  # 2 is colour
        return 0

    def to_color(depth, color, x, y, millimetres, column, row):
        point = from_field_of_view((320, 288), (1, 1)).back_project((x, y), millimetres.value / 1e3)
        column._obj.value, row._obj.value = map(round, COLOR_VIEW.pixels_of(point).ravel())
        return 0

    def get_device_list(devices, count):
        devices._obj.contents, count._obj.value = openni._DeviceInfo(b"1d27/0601@1/2"), 1

    def get_property(stream, name, value, size):
        if name in (1, 2):  # the fields of view
            value._obj.value = 1.0

    def wait(streams, count, index, timeout):
        if streams._obj.value == 2:
            return 0
        if (timestamp := device.poll()) is None:
            return 1 if device.is_unplugged else 102  # an error, or a timeout
        frame.microseconds = round(timestamp * 1e6)
        return 0

    def read_frame(stream, pointer):
        pointer._obj.contents = color if stream.value == 2 else frame
        return 0

    library.oniGetDeviceList, library.oniStreamGetProperty = get_device_list, get_property
    library.oniWaitForAnyStream, library.oniStreamReadFrame = wait, read_frame
    library.oniDeviceCreateStream.side_effect = create_stream
    library.oniCoordinateConverterDepthToColor = to_color
    return library


def freenect2(device):
    """A thread gives the listener mirrored colour, infrared and depth, in ticks of 0.125 ms."""
    module = MagicMock(NoDeviceError=KeyError)
    camera, stopped = module.Device.return_value, threading.Event()
    lens = {"k1": 0.09, "k2": -0.27, "k3": 0.1, "p1": 0, "p2": 0}
    lens = Namespace(fx=365, fy=366, cx=260, cy=205, **lens)
    module.lib.freenect2_device_get_ir_camera_params.return_value = lens
    cubics = {
        f"m{a}_{k}": pair[n] for k, pair in KINECT2_CUBICS.items() for n, a in enumerate("xy")
    }
    camera.color_camera_params = Namespace(
        fx=1081.37, cx=959.5, cy=539.5, shift_d=863, shift_m=52, **cubics
    )
    color = Namespace(format=module.FrameFormat.BGRX, to_array=_mirrored_bgra)
    pixels = np.where(KINECT2_FRAME > 0, KINECT2_FRAME, np.nan)[:, ::-1].astype(np.float32)

    def deliver(listener):
        while not stopped.is_set():
            if (timestamp := device.poll()) is not None:
                depth = Namespace(timestamp=round(timestamp * 8000), to_array=lambda: pixels)
                if module.streams[0]:
                    listener(module.FrameType.Color, color)
                listener(module.FrameType.Ir, None)
                listener(module.FrameType.Depth, depth)

    @ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_bool, ctypes.c_bool)
    def start_streams(this, *streams):
        start(camera.ir_and_depth_frame_listener, streams)
        return True

    def start(frame_listener, streams=(True, True)):
        module.streams = streams
        device.open()
        stopped.clear()
        module.listener = frame_listener
        module.thread = threading.Thread(target=deliver, args=[frame_listener], daemon=True)
        module.thread.start()

    def stop():
        stopped.set()
        module.thread.join()

    camera.start, camera.stop = start, stop
    module.virtual_methods = lambda _: [ctypes.cast(start_streams, ctypes.c_void_p).value] * 23
    return module


@cache
def _mirrored_bgra():
    return np.pad(picture(1920, 1080)[:, ::-1, ::-1], ((0, 0), (0, 0), (0, 1)))


def kinect_next(device):
    """Microsoft's SDK: mirrored depth, and a camera space with x to the sensor's left and y up.

    It has no calibration before its first frame, and an unplugged camera falls silent.
    """
    error = type("KinectError", (Exception,), {})
    module = Namespace(KinectError=error, StreamType=Namespace(COLOR=1, DEPTH=8), open=0, frames=0)
    module.KinectTimeoutError = type("KinectTimeoutError", (error,), {})
    module.KinectNotAvailableError = type("KinectNotAvailableError", (error,), {})

    class CoordinateMapper:
        def get_depth_camera_intrinsics(self):
            return (365, 366, 259.5, 204.5) if module.frames else (0, 0, 0, 0)

        def map_depth_frame_to_camera_space(self, depth):
            assert module.frames and (depth.shape, depth.dtype) == ((424, 512), np.uint16)
            points = (_kinect_sdk_rays() * depth[..., None] / 1000).astype(np.float32)
            points[:9, :9] = -np.inf
            return points

        def map_depth_frame_to_color_space(self, depth):
            points = _kinect_sdk_rays() * (-1, -1, 1) * depth[..., None] / 1000
            return KINECT2_COLOR.pixels_of(points) * (-1, 1) + (1919, 0)

    class KinectSensor:
        mapper = CoordinateMapper()

        def __init__(self, streams):
            module.streams = bool(streams & 1), bool(streams & 8)
            module.open += 1
            device.open()

        def __enter__(self):
            return self

        def __exit__(self, *failure):
            module.open -= 1

        def wait_for_frames(self, timeout_ms):
            if (timestamp := device.poll()) is None:
                raise module.KinectTimeoutError
            module.frames += 1
            data, ticks = KINECT2_FRAME[:, ::-1].copy(), round(timestamp * 1e7)
            color = answering(as_rgb=picture(1920, 1080)[:, ::-1]) if module.streams[0] else None
            return Namespace(depth=Namespace(data=data, relative_time_ns=100 * ticks), color=color)

    module.KinectSensor = KinectSensor
    return module


@cache
def _kinect_sdk_rays():
    return KINECT2_LENS.rays(KINECT2_LENS.pixel_grid())[:, ::-1] * (-1, -1, 1)


def pyorbbecsdk(device):
    module = MagicMock(OBError=type("OBError", (Exception,), {}))

    def context(config):
        module.settings = ElementTree.fromstring(Path(config).read_bytes())
        return module.context

    def profile(width, height):
        about = {"get_width": width, "get_height": height, "get_fps": 30}
        about["get_intrinsic"] = Namespace(fx=250, fy=251, cx=160, cy=144)
        terms = {name: 0.01 * k for k, name in enumerate("k1 k2 k3 k4 k5 k6 p1 p2".split(), 1)}  # noqa: SIM905
        about["get_distortion"] = Namespace(model=Namespace(name="BROWN_CONRADY_K6"), **terms)
        about["get_extrinsic_to"] = Namespace(rot=np.eye(3), transform=np.array([-32.0, 0, 0]))
        return answering(**about)

    def wait_for_frames(timeout):
        if (timestamp := device.poll()) is None:
            if device.is_unplugged:
                raise module.OBError("Device disconnected")
            return None
        depth = answering(
            get_data=(FRAME * 2).reshape(-1).view(np.uint8),
            get_width=320,
            get_height=288,
            get_depth_scale=0.5,
            get_timestamp_us=round(timestamp * 1e6),
        )
        color = answering(
            get_data=np.tile(np.uint8([1, 2, 3]), 640 * 576),
            get_width=640,
            get_height=576,
            get_format=Namespace(name="BGR"),
        )
        return answering(get_depth_frame=depth, get_color_frame=color)

    module.Context = context
    pipeline = module.Pipeline.return_value
    pipeline.get_stream_profile_list.return_value = answering(
        get_default_video_stream_profile=profile(640, 576),
        get_count=1,
        get_stream_profile_by_index=answering(as_video_stream_profile=profile(320, 288)),
    )
    pipeline.start, pipeline.wait_for_frames = device.open, wait_for_frames
    return module


def depthai(device):
    module = MagicMock()
    module.MessageQueue.QueueException = type("QueueException", (Exception,), {})

    def search():
        module.environment = dict(os.environ)
        return [answering(getDeviceId=name) for name in ("11", "22")]

    def get(timeout):
        if (timestamp := device.poll()) is None:
            if device.is_unplugged:
                raise module.MessageQueue.QueueException
            return None
        matrix = [[250, 0, 160], [0, 251, 144], [0, 0, 1]]
        return answering(
            getFrame=FRAME,
            getWidth=320,
            getHeight=288,
            getTimestampDevice=timedelta(seconds=timestamp),
            getTransformation=answering(
                getIntrinsicMatrix=matrix,
                getExtrinsicsTransformationMatrixTo=rigid.invert(COLOR_POSE).tolist(),
            ),
        )

    lens = answering(getIntrinsicMatrix=COLOR_VIEW.camera.matrix.tolist())
    color = answering(
        getFrame=picture(640, 480), getWidth=640, getHeight=480, getTransformation=lens
    )
    module.Device.return_value.getConnectedCameras.return_value = [module.CameraBoardSocket.CAM_A]

    module.Device.getAllAvailableDevices = search
    pipeline = module.Pipeline.return_value
    pipeline.start = device.open
    output = pipeline.create.return_value.build.return_value.requestOutput.return_value
    output.createOutputQueue.return_value.tryGet.return_value = color
    pipeline.create.return_value.depth.createOutputQueue.return_value.get = get
    return module


def record3d(device):
    """A phone that has turned to its left. It calls back from a thread, and has no timestamps."""
    module = Namespace(kind=1, is_streaming=True, connected=[])

    class Record3DStream:
        on_new_frame = None

        @staticmethod
        def get_connected_devices():
            return [Namespace(udid="11"), Namespace(udid="22")]

        def connect(self, phone):
            if module.is_streaming:
                device.open()
                module.connected.append(phone.udid)
                self._is_open = True
                threading.Thread(target=self._deliver, daemon=True).start()
            return module.is_streaming

        def disconnect(self):
            self._is_open = False
            module.connected.pop()

        def _deliver(self):
            while self._is_open:
                if device.poll() is not None:
                    self.on_new_frame()

        def get_depth_frame(self):
            return (FRAME / 1000).astype(np.float32)

        def get_confidence_frame(self):
            return (FRAME % 3).astype(np.uint8) if module.kind else np.zeros((0, 0), np.uint8)

        def get_rgb_frame(self):
            return np.zeros((576, 640, 3), np.uint8)

        def get_intrinsic_mat(self):
            return Namespace(fx=500, fy=502, tx=320.5, ty=288.5)

        def get_camera_pose(self):
            return Namespace(qx=0, qy=0.5**0.5, qz=0, qw=0.5**0.5, tx=0, ty=0.1, tz=0.2)

        def get_device_type(self):
            return module.kind

    module.Record3DStream = Record3DStream
    return module


def answering(**answers):
    """An object with just these methods, each of which returns its answer."""
    return Namespace(**{name: lambda *_, value=value: value for name, value in answers.items()})


LIBRARIES = {
    "pyrealsense2": pyrealsense2,
    "freenect": freenect,
    "freenect2": freenect2,
    "kinect_next": kinect_next,
    "OpenNI2": openni2,
    "k4a": K4a,
    "pyorbbecsdk": pyorbbecsdk,
    "depthai": depthai,
    "record3d": record3d,
}
