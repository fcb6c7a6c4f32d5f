"""What the processor that kernels are compiled for can do."""

from llvmlite import binding as llvm
from numba import config

_DOT_PRODUCT = """
define i32 @product(<16 x i8> %a, <16 x i8> %b) {
    %wide_a = sext <16 x i8> %a to <16 x i32>
    %wide_b = sext <16 x i8> %b to <16 x i32>
    %products = mul <16 x i32> %wide_a, %wide_b
    %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
    ret i32 %sum
}
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
"""


def target_features() -> frozenset[str]:
    """By LLVM's names, as Numba sets them. An instruction beyond these aborts the process."""
    listed = config.CPU_FEATURES
    if listed is None:
        host = llvm.get_host_cpu_features()
        names = {n for n in host if host[n] and (config.ENABLE_AVX or not n.startswith("avx"))}
    else:
        names = {name[1:] for name in listed.split(",") if name.startswith("+")}
    triple = llvm.get_process_triple()
    if triple.startswith(("aarch64", "arm64")):
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        if _has_arm_dot_product(triple, config.CPU_NAME or llvm.get_host_cpu_name()):
            names.add("dotprod")
    return frozenset(names)


def _has_arm_dot_product(triple: str, cpu: str) -> bool:
    """LLVM never lists it among a host's features, but uses it wherever the `cpu` has it."""
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu)
    return "sdot" in machine.emit_assembly(llvm.parse_assembly(_DOT_PRODUCT))


FEATURES = target_features()
