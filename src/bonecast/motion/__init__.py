"""Everything that depends on time: identity, smoothing, velocities and forecasts."""
