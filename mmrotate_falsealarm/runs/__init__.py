"""What earlier runs have left: saved figures and the logs of trainings."""
