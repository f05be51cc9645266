"""A private copy of a function's code, in which calls, look-ups and branches pass through the tracer.

The copy reads its hooks as globals, under names that no source can spell, such as `<callee>`.
"""

import ast
import dis
import inspect
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LOOPS = (ast.For, ast.While)
_SPELT_OUT = ("LOAD_SMALL_INT", "BINARY_OP", "COMPARE_OP")
_NO_LINE = 0  # marks the lambdas that are added here


def rewritten(code: CodeType) -> CodeType | None:
    """Return None if the source is missing, or is no longer what was compiled."""
    try:
        lines, _ = inspect.findsource(code)
        return _copies("".join(lines), code.co_filename).get(_fingerprint(code))
    except OSError, SyntaxError, RecursionError:
        return None


@lru_cache(maxsize=16)  # source files. Tuned: it trades memory against compiling a file again
def _copies(source: str, filename: str) -> dict[Any, CodeType]:
    """The whole file is compiled, though never run, so that closures and private names come out the same."""
    tree = ast.parse(source)
    originals = dict(_functions(tree, filename))
    copies = dict(_functions(ast.fix_missing_locations(_Rewriter().visit(tree)), filename))
    return {_fingerprint(code): copies[key] for key, code in originals.items() if key in copies}


def _functions(tree: ast.Module, filename: str) -> Iterator[tuple[Any, CodeType]]:
    def within(code: CodeType) -> Iterator[CodeType]:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield constant
                yield from within(constant)

    seen: Counter[tuple[str, int]] = Counter()
    for code in within(compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)):
        place = code.co_name, code.co_firstlineno
        seen[place] += 1
        yield (place, seen[place]), code


def _fingerprint(code: CodeType) -> Any:
    """Not the bytecode, which differs a little when a notebook compiles one statement at a time."""
    constants = tuple(repr(one) for one in code.co_consts if not isinstance(one, CodeType))
    steps = {(one.positions, one.arg if one.opname in _SPELT_OUT else None) for one in dis.get_instructions(code)}
    return code.co_name, code.co_names, code.co_freevars, constants, frozenset(steps)


def _hook(name: str, *arguments: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name(f"<{name}>"), list(arguments))
    return ast.copy_location(call, arguments[0]) if arguments else call


def _exits(nodes: list[Any]) -> set[type]:
    """The ways, other than their end or an exception, in which control can leave statements."""
    found: set[type] = set()
    for node in nodes:
        if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom | ast.Await):
            found.add(ast.Return)
        elif isinstance(node, ast.Break | ast.Continue):
            found.add(type(node))
        elif isinstance(node, _LOOPS):
            found |= (_exits(node.body) & {ast.Return}) | _exits(node.orelse)
        elif not isinstance(node, _SCOPES):
            found |= _exits(list(ast.iter_child_nodes(node)))
    return found


def _piece(body: list[ast.stmt]) -> ast.stmt:
    guarded = ast.With([ast.withitem(ast.Name("<path>"))], body)
    return ast.copy_location(ast.For(ast.Name("<path>", ast.Store()), _hook("piece"), [guarded]), body[0])


class _Rewriter(ast.NodeTransformer):
    _sets_outer_names = False  # a piece can undo only what it does to its own frame's variables

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        outer = self._sets_outer_names
        self._sets_outer_names = any(isinstance(one, ast.Global | ast.Nonlocal) for one in ast.walk(node))
        self.generic_visit(node)
        self._sets_outer_names = outer
        return node

    def _statement(self, node: ast.stmt) -> Any:
        self.generic_visit(node)
        return node if self._sets_outer_names or _exits([node]) else _piece([node])

    visit_If = visit_Match = _statement

    def visit_Try(self, node: ast.Try) -> Any:
        result = self._statement(node)
        if node.handlers:
            node.body = [ast.copy_location(ast.With([ast.withitem(_hook("handling"))], node.body), node)]
        return result

    def _loop(self, node: ast.For | ast.While) -> Any:
        exits = _exits(node.body)
        result = self._statement(node) if ast.Break in exits else self.generic_visit(node)
        if exits == {ast.Continue} and not self._sets_outer_names:
            node.body = [_piece(node.body)]  # `continue` now ends a path, as it should
        return result

    visit_For = visit_While = _loop

    def _expression(self, node: ast.expr) -> Any:
        needs_frame = any(
            isinstance(one, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await) or getattr(one, "id", "") == "super"
            for one in ast.walk(node)
        )
        self.generic_visit(node)
        if needs_frame:
            return node
        thunk = ast.Lambda(ast.arguments(), node, lineno=_NO_LINE, end_lineno=_NO_LINE, col_offset=0, end_col_offset=0)
        return ast.copy_location(_hook("joined", thunk), node)

    visit_IfExp = visit_BoolOp = _expression

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self._expression(node) if isinstance(node.op, ast.Not) else self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> Any:
        branches = len(node.ops) > 1 or isinstance(node.ops[0], ast.In | ast.NotIn)
        return self._expression(node) if branches else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Name("sum"), [ast.GeneratorExp() | ast.ListComp() as terms]) if terms.generators[-1].ifs:
                # A term that is left out is a zero, so the number of terms need not be known.
                for test in reversed(terms.generators[-1].ifs):
                    terms.elt = ast.copy_location(ast.IfExp(test, terms.elt, ast.Constant(0)), terms.elt)
                terms.generators[-1].ifs = []
        self.generic_visit(node)
        node.func = _hook("callee", node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        return _hook("matmul", node.left, node.right) if isinstance(node.op, ast.MatMult) else node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _hook("changing", node.value)
        elif not node.attr.startswith("__"):  # a private name is mangled only where it is spelt out
            return _hook("attribute", node.value, ast.Constant(node.attr))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _hook("item", node.value, node.slice)
        node.value = _hook("changing", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        target = ast.copy_location(ast.Name(node.target.id), node)
        return [ast.copy_location(ast.Expr(_hook("changing", target)), node), node]

    def _display(self, node: ast.expr) -> Any:
        self.generic_visit(node)
        return _hook("born", node) if isinstance(getattr(node, "ctx", ast.Load()), ast.Load) else node

    visit_List = visit_ListComp = visit_Dict = visit_DictComp = _display

    def visit_match_case(self, node: ast.match_case) -> Any:
        pattern, node.pattern = node.pattern, ast.MatchAs()  # a pattern may hold no call
        self.generic_visit(node)
        node.pattern = pattern
        return node
