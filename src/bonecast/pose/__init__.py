"""From the forest's votes to people and their skeletons. Nothing here outlives a frame."""
