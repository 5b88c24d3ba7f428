"""Losses as functions of tensors, with their papers' symbols and defaults."""
