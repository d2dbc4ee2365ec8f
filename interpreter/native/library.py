"""Turns LLVM assembly into machine code for this processor, by way of the cache."""

import ctypes
from collections.abc import Callable
from functools import lru_cache
from threading import Lock

import llvmlite
import llvmlite.binding as llvm

from ...caching import cached

_LLVM = Lock()


class Library:
    """Loaded code. Calls into it release the GIL."""

    def __init__(self, assembly: str, quick: bool) -> None:
        with _LLVM:
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
            processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
            target = llvm.Target.from_triple(llvm.get_process_triple())
            machine = target.create_target_machine(
                processor, features, opt=0 if quick else 2, jit=True
            )
            key = f"{llvmlite.__version__}{target.triple}{processor}{features}{quick}{assembly}"
            code = cached("code", key, lambda: _compiled(assembly, machine, quick))
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()

    def function(self, name: str, arguments: int) -> Callable[..., int]:
        """It takes the buffer's address and so many integers, and returns a status."""
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * arguments)
        with _LLVM:
            return signature(self._engine.get_function_address(name))


@lru_cache(maxsize=64)
def library(assembly: str, quick: bool) -> Library:
    """`quick` code is not optimised: it gives the same results, is ready sooner and runs slower."""
    return Library(assembly, quick)


def _compiled(assembly: str, machine: llvm.TargetMachine, quick: bool) -> bytes:
    module = llvm.parse_assembly(assembly)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if not quick:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
    code: bytes = machine.emit_object(module)
    return code
