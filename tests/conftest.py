"""Markers, fixtures and settings that all tests share."""

import json
import logging
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

from bonecast.cli import main
from bonecast.scene.body import Body

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--rewrite-baseline", action="store_true", help="store the present scores")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, for which some tests would then wait forever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # DDS keeps to loopback with no multicast, and away from the usual domain of a real robot.
    os.environ.update(ROS_LOCALHOST_ONLY="1", ROS_DOMAIN_ID=str(50 + os.getpid() % 50))
    # Which test is the first to need a kernel must not change what it prints.
    logging.getLogger("bonecast.jit.progress").disabled = True
    config.addinivalue_line("markers", "training: needs the train extra; run with -m training")
    config.addinivalue_line("markers", "real_data: needs the folder that BONECAST_DATA names")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.real_data)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def _refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"--no-skips: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings and motion capture. Using it marks a test `real_data`."""
    folder = os.environ.get("BONECAST_DATA")
    if not folder:
        pytest.skip("BONECAST_DATA is not set")
    assert Path(folder).is_dir(), f"BONECAST_DATA is {folder}, which is not a folder"
    return Path(folder)


@pytest.fixture
def write_clip(tmp_path):
    """Writes a 32x24 clip from {index: millimetres}; other keywords go into its camera.json."""

    def write(frames, *, name="clip", pattern="depth/{:06d}.png", **changes):
        clip = tmp_path / name
        (clip / pattern).parent.mkdir(parents=True)
        spec = {"width": 32, "height": 24, "fx": 30, "fy": 30, "cx": 15.5, "cy": 11.5, "fps": 10}
        (clip / "camera.json").write_text(json.dumps(spec | changes))
        for index, depth in frames.items():
            Image.fromarray(np.full((24, 32), depth, np.uint16)).save(clip / pattern.format(index))
        return clip

    return write


@pytest.fixture
def random_body():
    """Makes a Body of random numbers, which are the same for the same id and seed."""

    def make(id=0, seed=0):
        rng = np.random.default_rng([id, seed])
        return Body(
            id=id,
            positions=rng.uniform((-2, -2, 1), (2, 2, 5), (20, 3)).astype(np.float32),
            confidence=rng.random(20).astype(np.float32),
            seen=rng.random(20) < 0.7,
        )

    return make


@pytest.fixture
def command(capsys):
    """Runs `bonecast` with these arguments, and gives its `code`, `out` and `err`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run
