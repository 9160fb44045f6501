"""Reading a table as transactions of items, for association rules."""
