"""ROS 2 with no ROS installed: its messages' definitions, and its topics on Cyclone DDS.

Messages cross this module as CDR bytes, the form that bags hold too. So one parser reads both, and
one definition of each message writes both.
"""

import logging
import os
import re
import socket
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Literal
from weakref import WeakValueDictionary, finalize

from bonecast.sources.reader import one_line
from bonecast.system.errors import BonecastError

Quality = Literal["sensor", "reliable", "latched"]
"""ROS's profile for sensor data, its default one, and that of `/tf_static`."""

_HEADER = "std_msgs/Header header\n"
_HRI = {
    "IdsList": _HEADER + "string[] ids",
    "NormalizedPointOfInterest2D": "float32 x\nfloat32 y\nfloat32 c",
    "NormalizedRegionOfInterest2D": _HEADER
    + "float32 xmin\nfloat32 ymin\nfloat32 xmax\nfloat32 ymax\nfloat32 c",
    "Skeleton2D": _HEADER + "hri_msgs/NormalizedPointOfInterest2D[18] skeleton",
    "Gesture": _HEADER + "uint8 gesture",
}
_TOPIC = re.compile("(/[A-Za-z_][A-Za-z0-9_]*)+")
_PEER = re.compile(r"[A-Za-z0-9_.:\[\]-]+")
_MOST_DOMAINS = 233  # whose ports fit in 16 bits
_MOST_PUBLISHERS = 10_000

_LOOPBACK = '<Interfaces><NetworkInterface address="127.0.0.1" multicast="false"/></Interfaces>'
_UNICAST = """<General>{interfaces}<AllowMulticast>false</AllowMulticast></General>
<Discovery><ParticipantIndex>auto</ParticipantIndex>
<MaxAutoParticipantIndex>100</MaxAutoParticipantIndex></Discovery>"""
# Room for several images on their way in, and for so much that no subscriber has acknowledged yet
# that a writer, which keeps only its last few messages, never has to wait.
_BUFFERS = """<Internal><SocketReceiveBufferSize max="16 MiB"/><Watermarks>
<WhcHigh>64 MiB</WhcHigh><WhcHighInit>64 MiB</WhcHighInit><WhcAdaptive>false</WhcAdaptive>
</Watermarks><WriterLingerDuration>300 ms</WriterLingerDuration></Internal>"""
# ROS matches types by name. Cyclone 11 would check what RTI, Fast DDS and Cyclone say of their
# fields too, finds Fast DDS 3's account invalid, and then hears nothing.
_BY_NAME = """<Compatibility>
<IgnoreTypeInformation>1.1,1.15,1.16</IgnoreTypeInformation></Compatibility>"""


def ros_package(module: str) -> Any:
    """A module that the ros extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise BonecastError(
            f"ROS needs the ros extra ({one_line(error)}); in the Bonecast folder, pip install "
            '".[ros]". For Python 3.14 and ARM Linux, see docs/ros.md'
        ) from None


@cache
def message_types() -> Any:
    """A `rosbags` type store with REP-155's messages. The others are the same since Humble."""
    typesys = ros_package("rosbags.typesys")
    store, types = typesys.get_typestore(typesys.Stores.ROS2_JAZZY), dict[str, Any]()
    for name, fields in _HRI.items():
        types |= typesys.get_types_from_msg(fields, f"hri_msgs/msg/{name}")
    store.register(types)
    return store


def checked_topic(topic: str) -> str:
    if not _TOPIC.fullmatch(name := "/" + topic.removeprefix("/")) or len(name) > 240:
        raise BonecastError(
            f"{topic!r} is not the name of a ROS topic; give one like "
            "ros:/camera/depth/image_rect_raw"
        )
    return name


def domain_of(variables: Mapping[str, str]) -> int:
    text = variables.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not (text.isdecimal() and int(text) < _MOST_DOMAINS):
        raise BonecastError(f"ROS_DOMAIN_ID is {text!r}; give 0 to {_MOST_DOMAINS - 1}")
    return int(text)


def configuration(variables: Mapping[str, str]) -> str:
    """Cyclone's settings: this machine alone, unless ROS's variables ask for more."""
    reach = variables.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "").strip().upper() or "LOCALHOST"
    peers = [peer.strip() for peer in variables.get("ROS_STATIC_PEERS", "").split(";")]
    peers = [peer for peer in peers if peer]
    if variables.get("ROS_LOCALHOST_ONLY", "").strip() == "1":
        reach, peers = "LOCALHOST", []
    if reach not in ("LOCALHOST", "SUBNET", "SYSTEM_DEFAULT"):
        raise BonecastError(
            f"ROS_AUTOMATIC_DISCOVERY_RANGE is {reach}, with which no node can be found; give "
            "LOCALHOST, SUBNET or SYSTEM_DEFAULT"
        )
    if not all(map(_PEER.fullmatch, peers)):
        raise BonecastError("ROS_STATIC_PEERS is not valid; give hosts with ; between them")
    settings, own = _BUFFERS + _BY_NAME, variables.get("CYCLONEDDS_URI", "")
    if reach == "LOCALHOST":
        settings, own = settings + _UNICAST.format(interfaces="" if peers else _LOOPBACK), ""
        peers.append("127.0.0.1")
    if peers:
        listed = "".join(f'<Peer address="{peer}"/>' for peer in peers)
        settings += f"<Discovery><Peers>{listed}</Peers></Discovery>"
    return f"<CycloneDDS><Domain>{settings}</Domain></CycloneDDS>" + (own and f",{own}")


class Node:
    """This process's one participant in a domain. `Node.shared` gives it.

    It leaves the domain when the last reference to it, and to its readers and writers, goes.
    """

    _lock = threading.Lock()
    _open: ClassVar["WeakValueDictionary[int, Node]"] = WeakValueDictionary()

    @classmethod
    def shared(cls) -> "Node":
        number = domain_of(os.environ)
        with cls._lock:
            if (node := cls._open.get(number)) is None:
                node = cls._open[number] = cls(number, configuration(os.environ))
        return node

    def __init__(self, number: int, settings: str) -> None:
        self._dds = dds = ros_package("cyclonedds")
        message_types()
        if _LOOPBACK not in settings:
            logging.getLogger("bonecast").warning(
                "ROS's variables open its topics to the network, with no password; "
                "ROS_LOCALHOST_ONLY=1 keeps them to this machine"
            )
        try:
            domain = dds.domain.Domain(number, settings)
            self._participant = dds.domain.DomainParticipant(number)
        except (dds.core.DDSException, UnicodeError) as error:
            raise BonecastError(
                f"cannot join ROS domain {number} ({one_line(error)}); check ROS's variables, and "
                "that nothing else in this program has joined it through Cyclone DDS"
            ) from None
        self._domain = domain  # after the participant, which must go first
        # Cyclone never deletes an entity that is collected as part of a cycle, and the domain could
        # then not be joined again. Held from here while the node lives, these two are in none.
        finalize(self, list.clear, [self._participant, domain])
        if _LOOPBACK in settings and sys.platform == "linux":
            _listen_on_loopback(number)

    def reader(self, topic: str, kind: str, quality: Quality, depth: int) -> "Reader":
        """`kind` is like "sensor_msgs/msg/Image", and `depth` the most messages that wait."""
        return Reader(self, self._entity(self._dds.sub.DataReader, topic, kind, quality, depth))

    def writer(self, topic: str, kind: str, quality: Quality, depth: int) -> "Writer":
        return Writer(self, self._entity(self._dds.pub.DataWriter, topic, kind, quality, depth))

    def published(self) -> dict[str, str]:
        """The topics of the publishers that have been found so far, with each one's `kind`."""
        builtin = ros_package("cyclonedds.builtin")
        reader = builtin.BuiltinDataReader(self._participant, builtin.BuiltinTopicDcpsPublication)
        return {
            one.topic_name[2:]: one.type_name.replace("::dds_", "").replace("::", "/").rstrip("_")
            for one in reader.read(_MOST_PUBLISHERS)
            if one.sample_info.valid_data and one.topic_name.startswith("rt/")
        }

    def waiter(self, reader: "Reader") -> Any:
        """What has a method `wait(nanoseconds)`, which returns once the reader has a message."""
        core = self._dds.core
        anything = core.SampleState.Any | core.ViewState.Any | core.InstanceState.Any
        waiter = core.WaitSet(self._participant)
        waiter.attach(core.ReadCondition(reader.entity, anything))
        return waiter

    def _entity(self, make: Any, topic: str, kind: str, quality: Quality, depth: int) -> Any:
        policy = self._dds.qos.Policy
        qos = self._dds.qos.Qos(
            policy.Reliability.BestEffort
            if quality == "sensor"
            else policy.Reliability.Reliable(0),
            policy.Durability.TransientLocal
            if quality == "latched"
            else policy.Durability.Volatile,
            policy.History.KeepLast(depth),
            policy.DataRepresentation(use_cdrv0_representation=True),
            policy.Userdata(f"typehash={_type_hash(kind)};".encode()),
        )
        described = self._dds.topic.Topic(self._participant, f"rt{topic}", _dds_type(kind))
        return make(self._participant, described, qos)


def _listen_on_loopback(domain: int) -> None:
    """Cyclone sends from the one interface that it is given, but it listens on them all."""
    ports = range(7400 + 250 * domain, 7400 + 250 * (domain + 1))
    for file in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            if file.is_socket():
                with socket.socket(fileno=os.dup(int(file.name))) as one:
                    is_udp = (one.family, one.type) == (socket.AF_INET, socket.SOCK_DGRAM)
                    if is_udp and one.getsockname()[1] in ports:
                        one.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")


class _Endpoint:
    def __init__(self, node: Node, entity: Any) -> None:
        self.entity, self._node = entity, node  # in this order, since the entity must go first


class Reader(_Endpoint):
    def take(self, most: int = 1000) -> list[bytes]:
        """The messages that have come, oldest first."""
        return [sample.cdr for sample in self.entity.take(most) if sample.sample_info.valid_data]

    @property
    def has_publishers(self) -> bool:
        return self.entity.get_subscription_matched_status().current_count > 0


class Writer(_Endpoint):
    def write(self, data: bytes) -> None:
        self.entity.write(self.entity.data_type(data))

    @property
    def has_subscribers(self) -> bool:
        return self.entity.get_publication_matched_status().current_count > 0


@cache
def _type_hash(kind: str) -> str:
    return message_types().hash_rihs01(kind)


@cache
def _dds_type(kind: str) -> Any:
    """A message's definition for Cyclone, under the name that ROS gives it in DDS."""
    package, _, name = kind.split("/")
    fields = {field: _field_type(*about) for field, about in message_types().fielddefs[kind][1]}
    idl = ros_package("cyclonedds.idl")
    made = idl.make_idl_struct(name, f"{package}.msg.dds_.{name}_", fields, dataclassify=False)
    # Cyclone's C code checks each sample against the definition. Its Python code, which is slow,
    # is left nothing to do: a sample only carries its bytes.
    made.__init__ = lambda self, cdr: setattr(self, "cdr", cdr)
    made.serialize = lambda self, **_: self.cdr
    made.deserialize = made.deserialize_key = made
    return made


def _field_type(node: Any, about: Any) -> Any:
    """From one node of a definition, as `rosbags` has parsed it."""
    types = ros_package("cyclonedds.idl").types
    match node.name:
        case "BASE":
            return {"string": str, "bool": bool}.get(about[0]) or getattr(types, about[0])
        case "NAME":
            return _dds_type(about)
        case "ARRAY":
            return types.array[_field_type(*about[0]), about[1]]
    return types.sequence[_field_type(*about[0])]
