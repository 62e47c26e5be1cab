"""Synthetic ROS bags, written with rosbags."""

from functools import cache

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from tests.support.datasets import paint, stamp
from tests.support.recorded import ACTION, SIZE, STATE, encoded

KINDS = ("mcap", "sqlite", "ros1")
START = 1_700_000_000 * 10**9
JOINTS = ["base", "shoulder", "elbow"]
_store = cache(get_typestore)


class Messages:
    """Makes the messages of one version of ROS."""

    def __init__(self, kind):
        self.is_ros1 = kind == "ros1"
        self.store = _store(Stores.ROS1_NOETIC if self.is_ros1 else Stores.LATEST)
        time = self.new("builtin_interfaces/msg/Time", 0, 0)
        self.header = self.new("std_msgs/msg/Header", *[0] * self.is_ros1, time, "")

    def new(self, type, *fields):
        return self.store.types[type](*fields)

    def joints(self, names, position=(), velocity=(), effort=()):
        arrays = (np.array(each, float) for each in (position, velocity, effort))
        return self.new("sensor_msgs/msg/JointState", self.header, list(names), *arrays)

    def trajectory(self, names, points):
        """`points` has the positions at each number of seconds."""
        made = [
            self.new(
                "trajectory_msgs/msg/JointTrajectoryPoint",
                *(np.array(each, float) for each in (position, (), (), ())),
                self.new("builtin_interfaces/msg/Duration", int(seconds), round(seconds % 1 * 1e9)),
            )
            for seconds, position in points.items()
        ]
        return self.new("trajectory_msgs/msg/JointTrajectory", self.header, list(names), made)

    def array(self, values):
        layout = self.new("std_msgs/msg/MultiArrayLayout", [], 0)
        return self.new("std_msgs/msg/Float64MultiArray", layout, np.array(values, float))

    def image(self, pixels, encoding="rgb8", padding=0):
        rows = np.pad(np.frombuffer(pixels.tobytes(), "u1").reshape(len(pixels), -1), ((0, 0), (0, padding)))
        fields = (
            *pixels.shape[:2],
            encoding,
            int(pixels.dtype.byteorder == ">"),
            rows.shape[1],
            rows.ravel(),
        )
        return self.new("sensor_msgs/msg/Image", self.header, *fields)

    def compressed(self, data, format="rgb8; jpeg compressed bgr8"):
        return self.new("sensor_msgs/msg/CompressedImage", self.header, format, np.frombuffer(data, "u1"))


def write_bag(path, kind, messages):
    """`messages` are (seconds, topic, message). Gives the bag's path, which for ROS 1 has a suffix."""
    store = Messages(kind).store
    if kind == "ros1":
        writer, serialize = rosbag1.Writer(path := path.with_suffix(".bag")), store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer, serialize = rosbag2.Writer(path, version=8, storage_plugin=plugin), store.serialize_cdr
    path.parent.mkdir(parents=True, exist_ok=True)
    with writer:
        connections = {}
        for seconds, topic, message in sorted(messages, key=lambda each: each[0]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(
                connections[topic], START + round(seconds * 1e9), serialize(message, message.__msgtype__)
            )
    return path


def write_bags(root, episodes, kind="mcap", cameras=True, fps=10):
    """A bag for each episode, with every topic on one clock."""
    make = Messages(kind)
    for id, rows in episodes.items():
        messages, names = [], [f"joint{at}" for at in range(rows[STATE].shape[1])]
        for frame, (state, action) in enumerate(zip(rows[STATE], rows[ACTION], strict=True)):
            messages += [(frame / fps, "/joint_states", make.joints(names, state))]
            messages += [(frame / fps, "/joint_commands", make.joints(names, action))]
            if cameras:
                picture = make.compressed(encoded(paint(stamp(id, frame), SIZE)))
                messages += [(frame / fps, "/top/image_raw/compressed", picture)]
        write_bag(root / f"take_{id}", kind, messages)
    return root
