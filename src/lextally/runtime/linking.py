"""Compiling a kernel's helpers no further than LLVM's input, to be optimised once, inside each kernel that calls them.

Numba's two ways cost more. It either types a copy of the helper at every call, or makes machine code for the helper
alone, which nothing ever runs.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    # With no machine code, there is no address at which to note the function's Python environment.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()
