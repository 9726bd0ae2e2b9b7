"""Expressions as machine code, through LLVM.

Each function is `void f(const double *frame, double *outputs)`. Its code is built from the graph
alone: a name becomes a position in the frame, so nothing that a user typed is in it.
"""

import ctypes
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from llvmlite import binding, ir

from fitmill.formula.nodes import Node, fold, make, walk
from fitmill.formula.operations import COMPARISONS, OPERATIONS
from fitmill.formula.program import cheap_power

_DOUBLE = ir.DoubleType()
_ADDRESS = ir.IntType(64)
_SIGNATURE = ir.FunctionType(ir.VoidType(), [_DOUBLE.as_pointer()] * 2)
_ZERO = _DOUBLE(0.0)
_ARITHMETIC = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv", "neg": "fneg"}
_IN_C = {"**": "pow", "abs": "llvm.fabs.f64", "sqrt": "llvm.sqrt.f64", "gamma": "tgamma"}
_IN_C |= {name: name for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "cbrt")}
_IN_C |= {name: name for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")}
_IN_C |= {name: name for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")}
_IN_C |= {name: name for name in ("erf", "erfc", "floor", "ceil")}

_compiling = threading.Lock()


class MachineCode:
    """The `addresses` of some functions, which hold for as long as this object lives."""

    def __init__(self, functions: Sequence[Sequence[Node]], frame: Mapping[Node, int]) -> None:
        """Each function is given as its outputs, and `frame` has the position of each leaf."""
        module = ir.Module()
        for number, outputs in enumerate(functions):
            _Writer(ir.Function(module, _SIGNATURE, f"f{number}"), frame).write(outputs)
        with _compiling:
            binding.initialize_native_target()
            binding.initialize_native_asmprinter()
            machine = binding.Target.from_default_triple().create_target_machine(opt=1, jit=True)
            self._context = binding.create_context()
            parsed = binding.parse_assembly(str(module), self._context)
            self._engine = binding.create_mcjit_compiler(parsed, machine)
            self._engine.finalize_object()
        self.addresses = [
            self._engine.get_function_address(f"f{number}") for number in range(len(functions))
        ]


class _Writer:
    def __init__(self, function: Any, frame: Mapping[Node, int]) -> None:
        self.function = function
        self.frame = frame
        self.builder = ir.IRBuilder(function.append_basic_block())

    def write(self, outputs: Sequence[Node]) -> None:
        outputs = [fold(output, _without_small_powers) for output in outputs]
        values: dict[Node, Any] = {}
        for node in walk(*outputs):
            values[node] = self.value(node, [values[arg] for arg in node.args])
        for position, output in enumerate(outputs):
            self.builder.store(values[output], self.place(1, position))
        self.builder.ret_void()

    def place(self, argument: int, position: int) -> Any:
        return self.builder.gep(self.function.args[argument], [_ADDRESS(position)])

    def value(self, node: Node, args: list[Any]) -> Any:
        build = self.builder
        match node.op:
            case "number":
                return _DOUBLE(node.value)
            case _ if not args:
                return build.load(self.place(0, self.frame[node]))
            case op if op in _ARITHMETIC:
                return getattr(build, _ARITHMETIC[op])(*args)
            case "square":
                return build.fmul(*args, *args)
            case op if op in COMPARISONS:
                return build.uitofp(build.fcmp_ordered(op, *args), _DOUBLE)
            case "and" | "or":
                join = build.and_ if node.op == "and" else build.or_
                return build.uitofp(join(*map(self.is_true, args)), _DOUBLE)
            case "where":
                return build.select(self.is_true(args[0]), *args[1:])
            case "finite":  # Only then is a number less itself zero.
                is_finite = build.fcmp_ordered("==", build.fsub(*args, *args), _ZERO)
                return build.select(is_finite, *args, _ZERO)
        return build.call(self.callee(node.op, len(args)), args)

    def is_true(self, value: Any) -> Any:
        return self.builder.fcmp_ordered("!=", value, _ZERO)

    def callee(self, op: str, arity: int) -> Any:
        signature = ir.FunctionType(_DOUBLE, [_DOUBLE] * arity)
        if op not in _IN_C:
            address = ctypes.cast(_callback(op, arity), ctypes.c_void_p).value
            return self.builder.inttoptr(_ADDRESS(address), signature.as_pointer())
        module = self.function.module
        return module.globals.get(_IN_C[op]) or ir.Function(module, signature, _IN_C[op])


@cache
def _callback(op: str, arity: int) -> Any:
    """The few functions that C lacks are SciPy's, called back in Python, which is far slower."""
    apply: Callable[..., Any] = OPERATIONS[op].apply
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * arity)
    return prototype(lambda *args: float(apply(*args)))


def _without_small_powers(node: Node, args: list[Node]) -> Node:
    node = make(node.op, *args) if args else node
    return cheap_power(node) if node.op == "**" and args[1].op == "number" else node
