"""Numba's compiler, cut down to what kernels that make no arrays need, because every first run waits for it.

Such a kernel has loops, numbers, tuples, arrays and views of them; no lists, closures or array expressions. So most of
Numba's passes are left out, a call is typed once for all kernels, and LLVM gets less to undo.
"""

from functools import cache
from types import SimpleNamespace
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import cpu_target

from lextally.runtime.lowering import WRAPPER, Lowering, Typing


@cache
def load_compiler() -> None:
    """Load the rest of Numba. It would import SciPy's linear algebra, which takes as long again, to see if it can."""
    from numba.np import linalg

    with global_compiler_lock:
        ensure_blas, linalg.ensure_blas = linalg.ensure_blas, lambda: None
        try:
            cpu_target.target_context.refresh()
        finally:
            linalg.ensure_blas = ensure_blas


class _KernelLibrary(JITCodeLibrary):
    """Leaves out the round of optimisation that removes reference counts, as here there are none."""

    def _optimize_functions(self, module: Any) -> None:
        if module.name != WRAPPER:  # Without this first round, some loops would come out slower.
            super()._optimize_functions(module)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(JITCodeLibrary):
    """Goes no further than LLVM's input, as a helper's code only ever runs inside the kernels that call it."""

    # With no machine code, there is no address at which to note the function's Python environment.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lower(typed_passes.NativeLowering):
    _name = "lextally_lowering"
    lowering_class = Lowering


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    _Lower,
    typed_passes.NoPythonBackend,
)


class KernelCompiler(CompilerBase):
    library_class: type[JITCodeLibrary] = _KernelLibrary

    def define_pipelines(self) -> list[PassManager]:
        state = self.state
        state.typingctx = Typing(state.typingctx)
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = PassManager("kernel")
        for step in _PASSES:
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary
