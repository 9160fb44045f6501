"""Association rules as a chart, a table and Weka's text."""
