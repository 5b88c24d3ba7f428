"""One reader for each format. Readers return paths, people and pairs, and never decode a photo."""
