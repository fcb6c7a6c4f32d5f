"""An import path that published scripts use."""
