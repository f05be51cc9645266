"""Running a trained network: its layers, its guard, and the steps that it takes."""
