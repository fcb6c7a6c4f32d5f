"""The convolutional assembler that model files of format 1 hold. Nothing trains one now."""
