"""Row selections, stored as node parameters in data units."""
