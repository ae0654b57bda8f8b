"""How many calls Antiphon and Pipecat each hold on this machine. `scripts/bench load` runs it."""
