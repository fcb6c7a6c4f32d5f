"""Whether hands are closed and where the head faces, from patches of the input image."""
