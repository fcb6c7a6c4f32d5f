"""`Tracker`, and all state over time, for one camera or many."""
