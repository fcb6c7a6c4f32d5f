"""Train a model from synthetic scenes. Only the assembler's fit needs PyTorch."""
