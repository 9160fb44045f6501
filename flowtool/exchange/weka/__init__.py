"""Import of Weka's KnowledgeFlow files."""
