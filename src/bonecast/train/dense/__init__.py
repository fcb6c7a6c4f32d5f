"""The dense network: its one definition, its examples, and its fit."""
