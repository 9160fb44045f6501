"""Check that a query only reads, and insert the values of flow variables as literals."""

import re
from collections.abc import Mapping

import sqlglot
from sqlglot import Token, TokenType, exp
from sqlglot.errors import TokenError

from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr

MAX_QUERY_LENGTH = 200_000
_QUERY_KEYWORDS = TokenType.SELECT, TokenType.WITH, TokenType.VALUES, TokenType.TABLE
_VARIABLE_PATTERN = re.compile(r"\$\{(\w+)\}")
_NUMBER_PATTERN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_MYSQL_EXECUTABLE_COMMENT_PATTERN = re.compile(r"/\*M?!")


def _make_query_error(message: str) -> FlowtoolError:
    return FlowtoolError(message, fixes=[Fix(tr("Edit the query"), focus="query")])


def _tokenize(query: str, dialect: str) -> list[Token]:
    try:
        return sqlglot.tokenize(query, dialect)
    except TokenError:
        raise _make_query_error(tr("The query has a quote or a comment that is not closed.")) from None


def prepare_query(query: str, dialect: str, variables: Mapping[str, str]) -> str:
    """Return the single SELECT statement in `query`, with `variables` inserted and without a final semicolon.

    A read-only transaction is not enough: a second statement could end it, and INTO or VACUUM can write files.
    """
    if len(query) > MAX_QUERY_LENGTH:
        raise _make_query_error(tr("A query can have at most {maximum:,} characters.", maximum=MAX_QUERY_LENGTH))
    query = _insert_variables(query, dialect, variables)
    tokens = _tokenize(query, dialect)
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    token_types = [token.token_type for token in tokens if token.token_type != TokenType.L_PAREN]
    if (
        not token_types
        or token_types[0] not in _QUERY_KEYWORDS
        or {TokenType.SEMICOLON, TokenType.INTO} & {*token_types}
        or (dialect == "mysql" and _MYSQL_EXECUTABLE_COMMENT_PATTERN.search(query))
    ):
        raise _make_query_error(tr("The query must be a single SELECT statement, without INTO. The loader only reads."))
    return query[: tokens[-1].end + 1]


def _insert_variables(query: str, dialect: str, variables: Mapping[str, str]) -> str:
    """Replace each `${name}`, by itself or within a string literal, so that no value can alter the structure."""
    values_by_marker = {f"flowtool_variable_{index}_": value for index, value in enumerate(variables.values())}
    markers_by_name = dict(zip(variables, values_by_marker, strict=True))
    marked_query = _VARIABLE_PATTERN.sub(lambda match: markers_by_name.get(match[1], match[0]), query)
    if marked_query == query:
        return query
    marker_pattern, parts, position = re.compile("|".join(values_by_marker)), [], 0
    for token in _tokenize(marked_query, dialect):
        if not marker_pattern.search(token.text):
            continue
        text = marker_pattern.sub(lambda match: values_by_marker[match[0]], token.text)
        is_bare = token.token_type == TokenType.VAR and token.text in values_by_marker
        if not is_bare and token.token_type != TokenType.STRING:
            raise _make_query_error(tr("In a query, a variable can stand for a value, but not for a name."))
        # The parentheses keep "1-${x}" from becoming the comment "1--5".
        is_number = is_bare and _NUMBER_PATTERN.fullmatch(text)
        literal = f"({text})" if text.startswith("-") else text
        parts += [marked_query[position : token.start], literal if is_number else quote_text(text, dialect)]
        position = token.end + 1
    return "".join(parts) + marked_query[position:]


def quote_text(text: str, dialect: str) -> str:
    return exp.Literal.string(text).sql(dialect)
