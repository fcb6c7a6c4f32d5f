"""Live cameras: one driver a maker, and the feed that keeps only the newest frame."""
