"""Training, in PyTorch. Nothing outside this package imports torch."""
