"""A precedence-climbing parser from formula text to a syntax tree."""

from collections.abc import Sequence
from typing import NamedTuple

from flowtool.expression.tokenizer import NUMBER_FORMAT_HINT, FormulaError, Token, tokenize_formula
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

MAX_NESTING_DEPTH = 64
MAX_TREE_HEIGHT = 200

COMPARISON_OPERATORS = ("=", "!=", "<", "<=", ">", ">=")
_NOT_PRECEDENCE = 3
_COMPARISON_PRECEDENCE = 4
_UNARY_PRECEDENCE = 8
_PRECEDENCE = {"or": 1, "and": 2, "&": 5, "+": 6, "-": 6, "*": 7, "/": 7, "%": 7, "^": 9}
_PRECEDENCE |= dict.fromkeys((*COMPARISON_OPERATORS, "is", "in", "not"), _COMPARISON_PRECEDENCE)


class SyntaxNode(NamedTuple):
    kind: str
    """One of "number", "text", "date", "name", "call", "compare" and "in". Operators are calls."""
    content: str
    start: int
    end: int
    children: tuple[SyntaxNode, ...] = ()
    height: int = 0

    @property
    def column_reference_count(self) -> int:
        """The number of column references in this subtree."""
        return (self.kind == "name") + sum(child.column_reference_count for child in self.children)


def parse_formula(text: str) -> SyntaxNode:
    parser = _Parser(text)
    parser.accept("=")  # spreadsheet formulas start with =
    root = parser.parse_expression()
    parser.expect("end")
    return root


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._token_stack = tokenize_formula(text)[::-1]
        self._previous_token = self._token_stack[-1]
        self._depth = 0

    @property
    def _next_token(self) -> Token:
        return self._token_stack[-1]

    def _consume(self) -> Token:
        self._previous_token = self._next_token if self._next_token.kind == "end" else self._token_stack.pop()
        return self._previous_token

    def _make_error(self, message: str) -> FormulaError:
        return FormulaError(message, self._text, self._next_token.start, self._next_token.end)

    def accept(self, *kinds: str) -> bool:
        """Consume the next token if it has one of `kinds`, and return whether it did."""
        return self._next_token.kind in kinds and bool(self._consume())

    def expect(self, kind: str) -> None:
        token = self._next_token
        if self.accept(kind):
            return
        if kind == "(":
            raise self._make_error(tr('A list in round brackets should follow, as in: region in ("TOWN", "RURAL").'))
        if token.kind == "end":
            raise self._make_error(tr("A closing ) is missing."))
        if token.kind == ")":
            raise self._make_error(tr("This ) has no ( before it."))
        if token.kind in (",", ";"):
            raise self._make_error(tr(NUMBER_FORMAT_HINT))
        raise self._make_error(
            tr("An operator such as + or > is missing before {word}.", word=quote_value(token.content))
        )

    def _make_node(self, kind: str, content: str, start: int, children: Sequence[SyntaxNode]) -> SyntaxNode:
        height = 1 + max((child.height for child in children), default=0)
        if height > MAX_TREE_HEIGHT:
            raise self._make_error(
                tr("The formula chains over {maximum} operators. Use sum(a, b, …) or a list.", maximum=MAX_TREE_HEIGHT)
            )
        return SyntaxNode(kind, content, start, self._previous_token.end, tuple(children), height)

    def parse_expression(self, min_precedence: int = 0) -> SyntaxNode:
        """Parse an operand and all following operators whose precedence exceeds `min_precedence`."""
        if self._depth > MAX_NESTING_DEPTH:
            raise self._make_error(
                tr("The formula is nested over {maximum} levels deep. Split it.", maximum=MAX_NESTING_DEPTH)
            )
        self._depth += 1
        start = self._next_token.start
        left = self._parse_operand()
        while (precedence := _PRECEDENCE.get(self._next_token.kind, 0)) > min_precedence:
            if precedence == _COMPARISON_PRECEDENCE:
                left = self._parse_comparison(left, start)
            else:
                operator = self._consume().kind
                left = self._make_node(
                    "call",
                    operator,
                    start,
                    [left, self.parse_expression(_UNARY_PRECEDENCE if operator == "^" else precedence)],
                )
        self._depth -= 1
        return left

    def _parse_comparison(self, left: SyntaxNode, start: int) -> SyntaxNode:
        if self._next_token.kind in ("in", "not"):
            is_negated = self.accept("not")
            if not self.accept("in"):
                raise self._make_error(tr("After a value, write: not in (…), or <> for not equal."))
            self.expect("(")
            membership = self._make_node("in", "in", start, [left, *self._parse_arguments()])
            return self._make_node("call", "not", start, [membership]) if is_negated else membership
        operators, children = [], [left]
        while self.accept(*COMPARISON_OPERATORS, "is"):
            operators.append(
                self._previous_token.kind if self._previous_token.kind != "is" else "!=" if self.accept("not") else "="
            )
            children.append(self.parse_expression(_COMPARISON_PRECEDENCE))
        return self._make_node("compare", " ".join(operators), start, children)

    def _parse_operand(self) -> SyntaxNode:
        token = self._next_token
        if token.kind in ("word", "and", "or", "not", "true", "false") and self._token_stack[-2].kind == "(":
            self._consume()
            self._consume()
            call = self._make_node(
                "call", token.kind if token.kind != "word" else token.content, token.start, self._parse_arguments()
            )
            if (
                token.kind == "not"
                and len(call.children) == 1
                and _PRECEDENCE.get(self._next_token.kind, 0) > _NOT_PRECEDENCE
            ):
                raise self._make_error(tr("Put all that is to be negated inside not(…)."))
            return call
        if self.accept("word"):
            while self.accept("word", "number"):  # a column name with spaces needs no brackets
                pass
            return SyntaxNode(
                "name",
                " ".join(self._text[token.start : self._previous_token.end].split()),
                token.start,
                self._previous_token.end,
            )
        if self.accept("number", "text", "date", "name"):
            return SyntaxNode(*token)
        if self.accept("true", "false"):
            return self._make_node("call", token.kind, token.start, [])
        if self.accept("not"):
            return self._make_node("call", "not", token.start, [self.parse_expression(_NOT_PRECEDENCE)])
        if self.accept("+"):
            return self.parse_expression(_UNARY_PRECEDENCE)
        if self.accept("-"):
            return self._make_node("call", "negate", token.start, [self.parse_expression(_UNARY_PRECEDENCE)])
        if self.accept("("):
            inner = self.parse_expression()
            self.expect(")")
            return inner
        if token.kind == "end":
            raise self._make_error(tr("A column, number or text is missing at the end."))
        raise self._make_error(
            tr("A column, number or text is missing before {word}.", word=quote_value(token.content))
        )

    def _parse_arguments(self) -> list[SyntaxNode]:
        if self.accept(")"):
            return []
        arguments = [self.parse_expression()]
        separator = ";" if self._next_token.kind == ";" else ","
        while self.accept(separator):
            arguments.append(self.parse_expression())
        # If the separator is ";", a comma is a decimal comma. Accepting it as a separator would give a wrong number.
        self.expect(")")
        return arguments
