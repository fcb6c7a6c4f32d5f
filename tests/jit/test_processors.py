import pytest
from llvmlite import binding as llvm
from numba import config

from bonecast.jit.processors import LEVELS, Processor, choose_target


def features_of(level):
    return {name[1:]: True for name in LEVELS[level].features.split(",") if name[0] == "+"}


@pytest.fixture
def host(monkeypatch):
    """Its features, to be filled in."""
    features = {}
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: features)
    monkeypatch.setattr(llvm, "get_host_cpu_name", lambda: "own")
    for name, value in {"CPU_NAME": None, "CPU_FEATURES": None, "ENABLE_AVX": True}.items():
        monkeypatch.setattr(config, name, value)
    return features


@pytest.mark.parametrize("level", LEVELS)
def test_a_processor_gets_the_best_level_that_it_has_all_of(host, level):
    host |= features_of(level) | {"sha": True}
    assert choose_target() == LEVELS[level]
    host["fma"] = False  # as a virtual machine may have it
    target = choose_target()
    assert target.name == "own" and "-fma" in target.features.split(",")


def test_avx_is_left_out_where_numba_turns_it_off(host, monkeypatch):
    host |= features_of("avx512")
    monkeypatch.setattr(config, "ENABLE_AVX", False)
    assert "+avx" not in choose_target().features and "+bmi" in choose_target().features


def test_numbas_own_settings_overrule_the_host(host, monkeypatch):
    host |= features_of("avx512")
    monkeypatch.setattr(config, "CPU_NAME", "generic")
    monkeypatch.setattr(config, "CPU_FEATURES", "")
    assert choose_target() == Processor("generic", "")
