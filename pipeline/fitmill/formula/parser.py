"""Text to expression, by precedence climbing. No text ever reaches Python's own compiler."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from fitmill.errors import InputError
from fitmill.formula.nodes import ZERO, Node, column, make, number, replace
from fitmill.formula.operations import COMPARISONS, FUNCTIONS, OPERATIONS
from fitmill.formula.shapes import SHAPES
from fitmill.formula.spellings import (
    LIBRARY,
    OPERATOR_FUNCTIONS,
    SUPERSCRIPTS,
    SYMBOLS,
    exponent_of,
    function_named,
    is_function,
)

MAX_LENGTH = 200_000
MAX_NESTING = 100

NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(3, 10)
PRECEDENCE = {"or": 1, "and": 2, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "**": POWER}
PRECEDENCE |= dict.fromkeys(COMPARISONS, COMPARISON)
KEYWORDS = ("and", "or", "not")
NAME = r"[^\W\d]\w*"
PRIME = "'"  # It ends the name of a rate.

# Left sides, where n stands for a name, c for one in backticks, and 0 for a number.
_SIGNATURE = re.compile(r"n[(\[]n(,n)*[)\]]=")
_INITIAL = re.compile(r"[nc][(\[]-?0[)\]]=")
_LEIBNIZ = re.compile(r"n[(\[][nc][)\]]/n=|n/n[(\[][nc][)\]]=")
_SHAPES = {"name": "n", "column": "c", "number": "0"}
_PRIMES = str.maketrans("′’", 2 * PRIME)
_LONGEST_SIGNATURE = 40  # Tokens.
_CLOSING = {"(": ")", "[": "]"}
_JOINING = {*PRECEDENCE, "=", ",", "not", "√"}
_SYMBOL = "|".join(map(re.escape, sorted(SYMBOLS, key=len, reverse=True)))
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<comment>\#.*)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<exponent>⁻?[{SUPERSCRIPTS}]+(?!\w))
      | (?P<symbol>\*\*|[<>=!]=|{_SYMBOL}|[-+*/=<>(),;√\[\]]|(?:{"|".join(KEYWORDS)})\b(?!\.))
      | (?P<name>{NAME}(?:\.+\w+)*['′’]*)
      | (?P<column>`(?:[^`]|``)+`['′’]*)
      | (?P<text>"(?:[^"]|"")*"|'(?:[^']|'')*')
      | (?P<stray>\S)
    )""",
    re.VERBOSE,
)


class Equation(NamedTuple):
    left: Node
    right: Node


class Statement(NamedTuple):
    left: Node
    right: Node
    line: int


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


@lru_cache(maxsize=256)
def parse_statements(text: str) -> tuple[Statement, ...]:
    """In a text of one line, each statement counts as a line."""
    statements = []
    parts = list(_parted(_limited(text)))
    for ordinal, tokens in enumerate(parts, 1):
        line = 1 + text.count("\n", 0, tokens[0].position) if "\n" in text.strip() else ordinal
        with naming_line(line if len(parts) > 1 else None):
            parser = _Parser(text, tokens)
            statements.append(Statement(*parser.equation(), line))
            parser.expect("")
    if not statements:
        raise InputError("The formula is empty.")
    return tuple(statements)


@contextmanager
def naming_line(line: int | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if line is None:
            raise
        raise type(error)(f"On line {line} of the model: {error}") from None


def _parted(text: str) -> Iterator[list[_Token]]:
    """Each statement's tokens. A line end inside brackets, or beside an operator, parts nothing."""
    tokens: list[_Token] = []
    depth = 0
    for token in _tokens(text):
        if tokens:
            last = tokens[-1]
            is_new_line = "\n" in text[last.position + len(last.text) : token.position]
            is_joined = depth > 0 or last.text in _JOINING or token.text in _JOINING
            if token.text == ";" or token.kind == "end" or (is_new_line and not is_joined):
                yield [*tokens, _Token("end", "", last.position + len(last.text))]
                tokens = []
                depth = 0
        if token.text != ";":
            tokens.append(token)
            depth += (token.text in _CLOSING) - (token.text in _CLOSING.values())


def parse_lines(text: str) -> list[Equation]:
    """Read one equation after another, as in a discovered model."""
    parser = _Parser(text)
    equations = []
    while parser.next.kind != "end":
        equations.append(parser.equation())
    return equations


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Node:
    parser = _Parser(_limited(text))
    node = parser.expression()
    parser.expect("")
    return node


def _limited(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula is longer than the limit of {MAX_LENGTH:,} characters.")
    return text


def _tokens(text: str) -> list[_Token]:
    found = []
    for match in _TOKEN.finditer(text.rstrip()):
        kind = match.lastgroup or "stray"
        if kind != "comment":
            found.append(_Token(kind, SYMBOLS.get(match[kind], match[kind]), match.start(kind)))
    return [*found, _Token("end", "", len(text))]


def _shape_of(token: _Token) -> str:
    return token.text if token.kind == "symbol" else _SHAPES.get(token.kind, "?")


def _name_of(token: _Token) -> str:
    """With any primes, however they were typed."""
    stem = token.text.rstrip("'′’")
    primes = token.text[len(stem) :].translate(_PRIMES)
    return (_unquote(stem) if token.kind == "column" else stem) + primes


def _unquote(quoted: str) -> str:
    return quoted[1:-1].replace(quoted[0] * 2, quoted[0])


class _Parser:
    def __init__(self, text: str, tokens: list[_Token] | None = None) -> None:
        self.text = text
        self.unread = (tokens or _tokens(text))[::-1]
        self.nesting = 0
        self.previous = _Token("start", "", 0)

    @property
    def next(self) -> _Token:
        return self.unread[-1]

    def accept(self, text: str) -> bool:
        if found := self.next.text == text:
            self.pop()
        return found

    def pop(self) -> _Token:
        self.previous = self.unread.pop()
        return self.previous

    def expect(self, text: str) -> None:
        token = self.next
        if self.accept(text):
            return
        if token.kind in ("name", "number", "column") or token.text == "(":
            product = f"{self.previous.text}*{token.text}"
            hint = f"To multiply, write {product}"
            if self.previous.kind == "name":
                hint += ". A column name with spaces goes in `backticks`"
            raise self.error(f"an operator is missing before '{token.text}'. {hint}", token)
        if token.text == "=":
            raise self.error("unexpected '='. To compare, write ==", token)
        raise self.unexpected(token, f"'{text}'" if text else "an operator")

    def unexpected(self, token: _Token, wanted: str) -> InputError:
        found = repr(token.text) if token.text else "the end"
        return self.error(f"expected {wanted} but found {found}", token)

    def error(self, problem: str, token: _Token) -> InputError:
        before = self.text[: token.position].rpartition("\n")[2]
        excerpt = before[-40:] + self.text[token.position :].partition("\n")[0][:20]
        return InputError(f"Can't read {excerpt!r} at character {len(before) + 1}: {problem}.")

    def equation(self) -> Equation:
        left = self.left_side()
        if self.next.kind == "end":
            raise InputError("The formula has no '='. Put the response on the left: y = a*x + b.")
        self.expect("=")
        return Equation(left, self.expression())

    def left_side(self) -> Node:
        """An expression, or one of the forms that stand only there: y(x), y(0) and d(y)/dt."""
        ahead = self.unread[-_LONGEST_SIGNATURE:][::-1]
        shapes = "".join(map(_shape_of, ahead))
        if _INITIAL.match(shapes):
            time = float("".join(token.text for token in ahead[2 : shapes.index("=") - 1]))
            left = make("initial", value=(_name_of(ahead[0]), time + 0.0))
        elif _LEIBNIZ.match(shapes) and ahead[0].text == "d":
            top, bottom = (ahead[4], ahead[2]) if shapes[1] == "/" else (ahead[2], ahead[5])
            left = make(
                "/", make("name", value=f"d{_name_of(top)}"), make("name", value=bottom.text)
            )
        elif _SIGNATURE.match(shapes) and not is_function(ahead[0].text):
            left = make("name", value=_name_of(ahead[0]))  # The right side shows the arguments.
        else:
            return self.expression()
        while self.next.text != "=":
            self.pop()
        return left

    def expression(self, least: int = 0) -> Node:
        """Read operators that bind at least as tightly as `least`."""
        start = self.next
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise self.error(f"it is nested more than {MAX_NESTING} deep", start)
        node = self.raised(self.operand())
        compared = None
        while (level := PRECEDENCE.get(self.next.text, -1)) >= least:
            token = self.pop()
            right = self.expression(SIGN if level == POWER else level + 1)
            if level == COMPARISON and compared:  # 0 < x < 1 means what it does in mathematics.
                node = make("and", node, self.build(token.text, token, compared, right))
            else:
                node = self.build(token.text, token, node, right)
            compared = right if level == COMPARISON else None
        self.nesting -= 1
        if node.op == "text" and least != COMPARISON + 1:
            raise self.misplaced_text(start)
        return node

    def raised(self, base: Node) -> Node:
        """Read any superscript, as in (x - m)². One that ends a name is part of that name."""
        if self.next.kind != "exponent":
            return base
        token = self.pop()
        return self.build("**", token, base, number(exponent_of(token.text)))

    def operand(self) -> Node:
        token = self.pop()
        match token.kind, token.text:
            case "number", digits:
                return self.finite(float(digits), token)
            case "column", _:
                return column(_name_of(token))
            case "text", quoted:
                return make("text", value=_unquote(quoted))
            case "name", name:
                if self.next.text in _CLOSING:
                    return self.call(token)
                return self.constant(name) or make("name", value=_name_of(token))
            case "symbol", "(" | "[":
                node = self.expression()
                self.expect(_CLOSING[token.text])
                return node
            case "symbol", "√":
                return self.build("sqrt", token, self.expression(ATOM))
            case "symbol", "-":
                return self.build("neg", token, self.expression(SIGN))
            case "symbol", "+":
                return self.expression(SIGN)
            case "symbol", "not":
                return self.build("==", token, self.expression(NOT), ZERO)
        raise self.unexpected(token, "a number, a name or '('")

    def constant(self, name: str) -> Node | None:
        library = LIBRARY.match(name)
        if library:
            value = {"pi": math.pi, "e": math.e}.get(name[library.end() :].lower())
            return number(value) if value else None
        is_mathematica = name == "Pi" and "[" in self.text
        return number(math.pi) if name == "pi" or is_mathematica else None

    def call(self, token: _Token) -> Node:
        closing = _CLOSING[self.pop().text]
        if token.text.lower() == "pi" and self.accept(closing):  # As in a spreadsheet.
            return number(math.pi)
        name = function_named(token.text, has_square_brackets=closing == "]")
        args = [self.expression()]
        while self.accept(","):
            args.append(self.expression())
        self.expect(closing)
        if name not in FUNCTIONS:
            return self.expanded(name, token, args)
        if name in ("min", "max") and len(args) > 2:
            return reduce(lambda left, right: self.build(name, token, left, right), args)
        if len(args) != (wanted := len(FUNCTIONS[name].partials)):
            raise self.error(f"{name} takes {wanted} argument(s), not {len(args)}", token)
        return self.build(name, token, *args)

    def expanded(self, name: str, token: _Token, args: list[Node]) -> Node:
        signature, meaning = SHAPES.get(name) or OPERATOR_FUNCTIONS[name]
        names = [make("name", value=argument) for argument in signature.split(", ")]
        if len(args) != len(names):
            raise self.error(f"the arguments are {name}({signature})", token)
        return replace(parse_expression(meaning), dict(zip(names, args, strict=True)))

    def build(self, op: str, token: _Token, *args: Node) -> Node:
        if any(arg.op == "text" for arg in args):
            text, other = sorted(args, key=lambda arg: arg.op != "text")
            if op not in ("==", "!=") or other.op not in ("name", "column"):
                raise self.misplaced_text(token)
            match = make("match", value=(other.value, text.value))
            return match if op == "==" else make("==", match, ZERO)
        if all(arg.op == "number" for arg in args):
            with np.errstate(all="ignore"):
                return self.finite(OPERATIONS[op].apply(*(arg.value for arg in args)), token)
        return make(op, *args)

    def finite(self, value: float, token: _Token) -> Node:
        if not math.isfinite(value):
            raise self.error("this constant is too large or is undefined", token)
        return number(value)

    def misplaced_text(self, token: _Token) -> InputError:
        hint = 'as in site == "north"; to name a column, use `backticks`'
        return self.error(f"quoted text can only be compared with a column, {hint}", token)
