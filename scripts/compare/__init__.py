"""Antiphon and Pipecat side by side, on the same clips, mocks and models. Run by scripts/bench."""
