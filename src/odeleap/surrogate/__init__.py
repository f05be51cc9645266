"""The guarded stepper, and its `.leap` file."""
