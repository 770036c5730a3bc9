"""Languages, categories, descriptions and tags, from a language model."""
