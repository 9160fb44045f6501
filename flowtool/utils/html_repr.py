"""HTML tables for display in notebooks."""

from collections.abc import Sequence
from html import escape

MAX_ROWS = 10
MAX_COLUMNS = 30


def format_html_table(caption: str, header_rows: Sequence[Sequence[str]], rows: Sequence[Sequence[str]]) -> str:
    """Every cell is plain text. The classes keep Jupyter from reading a pair of $ as a formula."""

    def format_row(tag: str, values: Sequence[str]) -> str:
        visible_values = [*values[:MAX_COLUMNS], *["…"] * (len(values) > MAX_COLUMNS)]
        return f"<tr>{''.join(f'<{tag}>{escape(value)}</{tag}>' for value in visible_values)}</tr>"

    return (  # not translated
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p><table class="dataframe">'
        f"<thead>{''.join(format_row('th', values) for values in header_rows)}</thead>"
        f"<tbody>{''.join(format_row('td', values) for values in rows)}</tbody></table></div>"
    )
