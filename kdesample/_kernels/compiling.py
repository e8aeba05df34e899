"""Numba's pipeline, without the work that these kernels do not need."""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from kdesample._base.progress import say_compiling


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba sets up these passes even for functions that are only declared, which are the most."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _PlainLibrary(_KernelLibrary):
    """Loops stay as they are written."""

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(loop_vectorize=False)
        passes.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """A helper is optimised within each kernel that inlines it, and needs no machine code of its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """Numba would write this into the machine code."""


class KernelCompiler(Compiler):
    library_class: type[_KernelLibrary] = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        say_compiling()
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # compiling makes millions of objects that stay alive, so looking for garbage is wasted
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class PlainCompiler(KernelCompiler):
    library_class = _PlainLibrary


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary
