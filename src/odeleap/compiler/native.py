"""Turn programs into machine code, and machine code into callable functions, in this process."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from odeleap.compiler.printers.llvm import print_llvm
from odeleap.compiler.program import Program
from odeleap.compiler.values import Value
from odeleap.locks import hold_across_fork

_C_TYPES: dict[str, Any] = {"i32": ctypes.c_int32, "f64": ctypes.c_double, "pointer": ctypes.c_void_p}
_lock = threading.Lock()  # LLVM's global context is not thread-safe
hold_across_fork(_lock)


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str

    @property
    def register_bits(self) -> int:
        features = self.features.split(",")
        return 512 if "+avx512f" in features else 256 if "+avx" in features else 128


@cache
def host() -> Target:
    """This processor, or with ODELEAP_AVX2=1 one that has AVX2 and nothing newer."""
    if os.environ.get("ODELEAP_AVX2") == "1":
        return Target(llvm.get_process_triple(), "x86-64-v3", "+avx")
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


@dataclass(frozen=True)
class MachineCode:
    object_file: bytes
    entry: str
    arguments: dict[str, str]  # in order, each with its key of _C_TYPES; the scratch pointer follows them
    scratch_bytes: int


def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # The small code model reads a constant in one instruction. It needs code and data side by side: see `load`.
    model = {"reloc": "pic", "codemodel": "small"} if target.register_bits > 128 and sys.platform == "linux" else {}
    return llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, jit=True, **model)


def compile_program(program: Program, lanes: int, target: Target) -> MachineCode:
    """The graph is already simplified, so only a few quick passes run before code generation."""
    assembly = print_llvm(program, lanes, target.register_bits)
    with _lock:
        machine, module = _machine(target), llvm.parse_assembly(assembly)
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
        passes.add_dead_code_elimination_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        object_file = machine.emit_object(module)
    declared = program.entry.parameters.items()
    arguments: dict[str, str] = {name: one.type.kind if isinstance(one, Value) else "pointer" for name, one in declared}
    return MachineCode(object_file, program.entry.name, arguments, program.scratch_layout(lanes)[1])


def load(code: MachineCode) -> Callable[..., None]:
    """Return the entry point. It releases the interpreter's lock while it runs."""
    with _lock:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(host()), use_lmm=True)  # one mapping
        engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
        engine.finalize_object()
        address = engine.get_function_address(code.entry)
    function = ctypes.CFUNCTYPE(None, *(_C_TYPES[kind] for kind in (*code.arguments.values(), "pointer")))(address)
    function.engine = engine  # type: ignore[attr-defined]  # the code lives as long as its engine
    return function
