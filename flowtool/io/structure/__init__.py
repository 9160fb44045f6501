"""The rules that decide which rows of a CSV file or a worksheet are titles, headers, totals, footers or data."""
