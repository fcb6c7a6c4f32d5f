"""From one frame to people: the forest, the networks and CUDA. Nothing here outlives a frame."""
