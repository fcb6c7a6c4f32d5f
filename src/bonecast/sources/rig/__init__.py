"""Several cameras as one source: the rig file, and their frames in step."""
