"""The data model: cameras, frames, bodies, scenes and tracks."""
