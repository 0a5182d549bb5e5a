"""From the text of an expression to its tree. `ast` parses, and only a short list of its nodes is let in."""

import ast
import re
import warnings
from functools import lru_cache

from sortview.definitions.operators import FUNCTIONS
from sortview.definitions.syntax import CONSTANTS, Apply, Compare, Constant, Field, Node
from sortview.errors import suggest
from sortview.values import from_python, number

MAX_CHARACTERS = 2_000
MAX_DEPTH = 30

_SIGNS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not"},
    **{ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negate"},
}
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_HABITS = {  # Of SQL, JavaScript, DynamoDB's own expressions and word processors.
    r"===|!==|<>": "compare with == or !=",
    r"(?<![=!<>])=(?!=)": "compare with ==",
    r"\b(AND|OR|NOT|IN|IS)\b": "write and, or, not, in and is in lower case",
    r"&&|\|\||!(?!=)": "write and, or and not as words",
    r"\?": "write a if test else b",
    "[\u2018\u2019\u201c\u201d]": "use straight quotes",
    r"[^\S \t\n]": "this is an unusual space, such as a no-break one; type a plain one",
    r"\b(from|class|global|import|pass|return|with|as|for|while|try|del|def)\b": (
        "Python reserves this word; write attr('name') for an attribute, or a['name'] in a map"
    ),
}


@lru_cache(maxsize=512)
def parse(text: str) -> Node:
    """Raises ValueError, with the expression, the column and the remedy."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"is over {MAX_CHARACTERS:,} characters; name its parts with let")
    if not text.strip():
        raise ValueError("is empty; write an expression, such as status == 'open'")
    return _Parser(text).tree()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = re.sub(r"\r\n?", "\n", text)
        self._source = f"(\n{self._text}\n)"  # In brackets it may be indented, and span lines.
        self._lines = self._source.split("\n")

    def tree(self) -> Node:
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(self._source, mode="eval").body
        except SyntaxError as error:
            raise self._syntax_mistake(error) from None
        except (ValueError, RecursionError, MemoryError):
            raise self._mistake(0, "it cannot be read; remove NUL characters and deep nesting") from None
        if body.lineno == 1:  # Our own bracket is part of it.
            raise self._mistake(0, "it must be one expression, with its brackets in pairs")
        return self._node(body, 1)

    def _node(self, node: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self._mistake_at(node, f"it nests more than {MAX_DEPTH} deep; name its parts with let")

        def inner(*nodes: ast.expr) -> tuple[Node, ...]:
            return tuple(self._node(each, depth + 1) for each in nodes)

        match node:
            case ast.Constant() | ast.Name():
                return self._leaf(node)
            case ast.Attribute(value, name):
                (owner,) = inner(value)
                if isinstance(owner, Field):
                    return Field(f"{owner.path}.{name}")
                return Apply("index", (owner, Constant({"S": name})))
            case ast.Subscript(value, at):
                return Apply("index", inner(value, at))
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return Apply("list", inner(*items))
            case ast.BoolOp(sign, operands):
                return Apply(_SIGNS[type(sign)], inner(*operands))
            case ast.UnaryOp(sign, operand) if type(sign) in _SIGNS:
                return Apply(_SIGNS[type(sign)], inner(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return Apply(_SIGNS[type(sign)], inner(left, right))
            case ast.IfExp(test, then, otherwise):
                return Apply("if", inner(test, then, otherwise))
            case ast.Compare(left, signs, others):
                chain = Compare(inner(left, *others), tuple(_SIGNS[type(sign)] for sign in signs))
                return self._comparison(node, chain)
            case ast.Call():
                return self._call(node, inner(*node.args))
        raise self._mistake_at(
            node, "this is not allowed; use comparisons, in, and, or, not, + - * / // %, if and functions"
        )

    def _leaf(self, node: ast.Constant | ast.Name) -> Node:
        if isinstance(node, ast.Name):
            if node.id.lower() == "null":
                raise self._mistake_at(node, "write None, as in owner is None")
            return Constant(CONSTANTS[node.id]) if node.id in CONSTANTS else Field(node.id)
        if node.value is None:
            return Constant(None)
        if isinstance(node.value, str | bool):
            try:
                return Constant(from_python(node.value))
            except ValueError as error:
                raise self._mistake_at(node, str(error)) from None
        # From its text, since a float would lose digits.
        line = self._lines[node.lineno - 1].encode()
        if exact := number(line[node.col_offset : node.end_col_offset].decode().replace("_", "")):
            return Constant({"N": exact})
        raise self._mistake_at(node, "write text in quotes, or a decimal number of at most 38 digits")

    def _comparison(self, node: ast.expr, chain: Compare) -> Node:
        for sign, right in zip(chain.signs, chain.operands[1:], strict=True):
            if sign in ("is", "is not") and right != Constant(None):
                raise self._mistake_at(node, "is goes only with None; compare with == or !=")
        return chain

    def _call(self, node: ast.Call, arguments: tuple[Node, ...]) -> Node:
        names = [*FUNCTIONS, "attr"]
        if isinstance(node.func, ast.Attribute):
            advice = suggest(node.func.attr, names)
            raise self._mistake_at(
                node, f"there are no methods, only functions such as lower(title); {advice}"
            )
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name not in names:
            raise self._mistake_at(node, f"no function is named {name!r}; {suggest(name, names)}")
        if name == "attr":
            match arguments:
                case [Constant({"S": str(path)})] if path and not node.keywords:
                    return Field(path)
            raise self._mistake_at(node, "attr takes a name in quotes, as in attr('due-date')")
        if node.keywords or len(arguments) not in FUNCTIONS[name].arguments:
            raise self._mistake_at(
                node, f"{name} is given the wrong arguments; write {FUNCTIONS[name].example}"
            )
        return Apply(name, arguments)

    def _syntax_mistake(self, error: SyntaxError) -> ValueError:
        outside_quotes = _QUOTED.sub(lambda found: " " * len(found[0]), self._text)
        for habit, remedy in _HABITS.items():
            if found := re.search(habit, outside_quotes):
                return self._mistake(found.start(), remedy)
        at = self._offset(error.lineno or 2, (error.offset or 1) - 1)
        return self._mistake(at, "this is not valid Python; check its quotes, brackets and operators")

    def _mistake_at(self, node: ast.expr, problem: str) -> ValueError:
        before = self._lines[node.lineno - 1].encode()[: node.col_offset].decode()  # `ast` counts bytes.
        return self._mistake(self._offset(node.lineno, len(before)), problem)

    def _offset(self, line: int, column: int) -> int:
        return min(sum(len(each) + 1 for each in self._lines[1 : line - 1]) + column, len(self._text))

    def _mistake(self, at: int, problem: str) -> ValueError:
        shown = self._text.replace("\n", " ")
        return ValueError(f"in `{shown}`, column {at + 1}: {problem}")
