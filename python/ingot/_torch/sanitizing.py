"""Makes the stored form of an exported program safe to hand to PyTorch's deserializer.

PyTorch trusts the text in it. It evaluates sizes with sympy, imports the modules that pytrees name, looks
operators up as any attribute of `torch`, and pastes names into Python source that FX executes. So every
string is dropped, parsed here, or checked. A string for which there is no rule must be a plain name.
"""

import ast
import dataclasses
import json
import operator
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import sympy
import torch
from torch._export.serde import schema, serialize
from torch._export.serde.union import _Union
from torch._functorch import predispatch
from torch.utils import _pytree as pytree
from torch.utils._sympy import functions, numbers

from ingot._native import Error
from ingot._torch import graph
from ingot._torch.scalars import FUNCTIONS
from ingot._torch.table import find_entry


def sanitize(program: schema.ExportedProgram) -> None:
    module = program.graph_module
    module.module_call_graph = [schema.ModuleCallEntry("", _plain_signature(module))]
    module.treespec_namedtuple_fields = {}
    _visit(module.graph)
    _visit(module.signature)
    _visit(module.module_call_graph[0].signature.forward_arg_names)
    _visit(program.range_constraints)
    _visit(program.verifiers)
    module.metadata = {}


def _visit(value: Any, rule: Callable[[str], Any] | None = None) -> Any:
    """Returns the value with a rule applied to each string in it. A dataclass is changed in place."""
    if isinstance(value, str):
        return (rule or _check_name)(value)
    if isinstance(value, list):
        return [_visit(item, rule) for item in value]
    if isinstance(value, dict):
        return {_check_name(key): _visit(item) for key, item in value.items()}
    if isinstance(value, schema.CustomObjArgument):
        raise Error(f'"{value.name}" is an object, and Ingot has only tensors')
    if isinstance(value, schema.Node):
        value.metadata = {}
    if isinstance(value, schema.Device) and value.type != "meta":
        return schema.Device("cpu")  # the weights are always loaded on the CPU
    if dataclasses.is_dataclass(value):
        names = [value.type] if isinstance(value, _Union) else [f.name for f in dataclasses.fields(value)]
        for name in names:
            setattr(value, name, _visit(getattr(value, name), _RULES.get(name)))
    return value


# Names


def _check_name(name: str) -> str:
    """Returns `name` if it is a plain identifier in NFKC form, and otherwise raises an error.

    Python normalizes identifiers, so a name in any other form would mean something else in FX's source.
    """
    if not re.fullmatch(r"\w*", name) or not unicodedata.is_normalized("NFKC", name):
        raise Error(f"the file has {name!r} in place of a name")
    return name


def _check_weight_name(name: str) -> str:
    """Returns a weight's dotted name, unless it has a quote, a backslash or a component such as `__class__`.

    FX puts each component between quotes without escaping it, and looks the components up as attributes.
    """
    is_plain = name.isprintable() and unicodedata.is_normalized("NFKC", name)
    if not is_plain or re.search(r"""["'\\]|(^|\.)__\w+__(\.|$)""", name):
        raise Error(f"the file has {name!r} in place of a weight's name")
    return _check_text(name)


def _check_text(text: str) -> str:
    """Returns `text`, unless it contains "# COUNTER:", with which FX marks lines of the source it generates.

    FX deletes each line that has this marker, even inside quotes, which would leave a name unbound.
    """
    if "# COUNTER:" in text:
        raise Error(f"the file has the text {text!r}, which would change FX's source")
    return text


# Operators

# These run graphs that the file holds, and nothing else.
_HIGHER_ORDER = {"cond", "while_loop", "wrap_with_autocast", "wrap_with_set_grad_enabled"}
_PYTHON_FUNCTIONS = {
    serialize.GraphModuleSerializer.serialize_operator(None, function)
    for function in (
        *FUNCTIONS,
        operator.getitem,
        # torch.vmap leaves these in a graph, until it is decomposed.
        predispatch.lazy_load_decompositions,
        predispatch._add_batch_dim,
        predispatch._remove_batch_dim,
        predispatch._vmap_increment_nesting,
        predispatch._vmap_decrement_nesting,
    )
}


def _check_operator(name: str) -> str:
    match name.split("."):
        case ["torch", "ops", "higher_order", function]:
            is_allowed = function in _HIGHER_ORDER
        case ["torch", "ops", library, function, overload]:
            target = getattr(getattr(getattr(torch.ops, library), function, None), overload, None)
            if not isinstance(target, torch._ops.OpOverload):
                raise Error(f"it uses {name}, which is not registered; import the package that defines it")
            # Another library's operator may run its own code on fake tensors, and text may name a file.
            if library != "aten" and _takes(target, "str"):
                raise Error(
                    f"it uses {library}.{function}.{overload}, which takes text and could act on it; "
                    "if you trust the file, pass torch.export.load(path) to Ingot"
                )
            is_allowed = _is_safe_to_trace(target)
        case _:
            is_allowed = name in _PYTHON_FUNCTIONS
    if not is_allowed:
        raise Error(f"it uses an operator that Ingot lacks: {name.removeprefix('torch.ops.')}")
    return name


def _is_safe_to_trace(target: Any) -> bool:
    """Whether calling an operator on fake tensors, as decomposing a graph does, has no side effects.

    Two kinds of operator may have side effects even then: TorchScript's own, such as aten.save, which bypass
    the dispatcher, and those that take text and no tensor, such as aten.from_file.
    """
    if find_entry(target) is not None or target in graph.all_decompositions():
        return True
    takes_only_text = _takes(target, "str") and not _takes(target, "Tensor")
    return torch._C._dispatch_has_kernel(target.name()) and not takes_only_text


def _takes(target: Any, type_name: str) -> bool:
    return any(type_name in str(formal.type) for formal in target._schema.arguments if not formal.is_out)


# Sizes

_SYMPY_CLASSES = """
    Abs Add And Equality GreaterThan Integer LessThan Max Min Mul Not Or Piecewise Pow Rational
    StrictGreaterThan StrictLessThan Unequality ceiling floor
"""
_CONSTRUCTORS = {
    name: value for name, value in vars(functions).items() if isinstance(value, sympy.FunctionClass)
} | {name: getattr(sympy, name) for name in _SYMPY_CLASSES.split()}
_CONSTRUCTORS["ExprCondPair"] = sympy.Tuple
_CONSTANTS = {"true": sympy.true, "false": sympy.false, "oo": sympy.oo, "int_oo": numbers.int_oo}


def _parse_size(text: str) -> Any:
    """Parses what sympy.srepr wrote. PyTorch then takes the expression as it is."""

    def build(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() as number):
                return sympy.Integer(number)
            case ast.UnaryOp(ast.USub(), operand):
                return -build(operand)
            case ast.Name(name) if name in _CONSTANTS:
                return _CONSTANTS[name]
            case ast.Call(ast.Name("Symbol"), [ast.Constant(str() as name)], facts):
                assumptions = {str(fact.arg): bool(ast.literal_eval(fact.value)) for fact in facts}
                return sympy.Symbol(_check_name(name), **assumptions)
            case ast.Call(ast.Name("Float"), [ast.Constant(str() as digits)]):
                return sympy.Float(float(digits))
            case ast.Call(ast.Name(name), operands, []) if name in _CONSTRUCTORS:
                return _CONSTRUCTORS[name](*map(build, operands))
        raise Error(f"the file has {text!r} in place of a size")

    return build(ast.parse(text, mode="eval").body)


_RULES: dict[str, Callable[[str], Any]] = {
    "expr_str": _parse_size,
    **dict.fromkeys(["target", "as_operator"], _check_operator),
    **dict.fromkeys(["parameter_name", "buffer_name", "tensor_constant_name"], _check_weight_name),
    **dict.fromkeys(["as_string", "as_strings"], _check_text),  # FX writes these with repr.
}


# Pytrees


def _plain_signature(module: schema.GraphModule) -> schema.ModuleCallSignature:
    """The arguments become a flat tuple, and the results plain dicts and lists that keep their keys."""
    names = [name for spec in module.signature.input_specs for name in _argument_name(spec)]
    _, stored = json.loads(module.module_call_graph[0].signature.out_spec)
    trees: tuple[Any, Any] = (tuple(names), {}), _plain_tree(stored, module.treespec_namedtuple_fields)
    in_spec, out_spec = (pytree.treespec_dumps(pytree.tree_structure(tree)) for tree in trees)
    return schema.ModuleCallSignature([], [], in_spec, out_spec, names)


def _argument_name(spec: schema.InputSpec) -> Iterator[str]:
    if spec.type == "constant_input":
        yield spec.value.name
    elif spec.type == "user_input":
        argument = spec.value.arg
        yield argument.value.name if argument.type == "as_tensor" else argument.value.as_name


def _plain_tree(stored: dict[str, Any], named_tuples: dict[str, schema.NamedTupleDef]) -> Any:
    if stored["type"] is None:
        return 0  # a placeholder leaf, since only the tree's structure is used
    children = [_plain_tree(child, named_tuples) for child in stored["children_spec"]]
    keys = _keys_in(stored["context"], named_tuples)
    has_keys = isinstance(keys, list) and len(keys) == len(children)
    return dict(zip(map(_key_text, keys), children, strict=True)) if has_keys else children


def _keys_in(context: Any, named_tuples: dict[str, schema.NamedTupleDef]) -> Any:
    """A dict's context is its keys, a dataclass's starts with them, and a named tuple's is its name."""
    if isinstance(context, dict):
        return context.get("dict_context")  # of a defaultdict
    if isinstance(context, str):
        if context in named_tuples:
            return named_tuples[context].field_names
        try:
            context = json.loads(context)
        except ValueError:
            return None
    return context[0] if isinstance(context, list) and context and isinstance(context[0], list) else context


def _key_text(key: Any) -> str:
    is_enum = isinstance(key, dict) and "__enum__" in key
    return f"{re.split('[:.]', key['fqn'])[-1]}.{key['name']}" if is_enum else str(key)
