"""The guarded stepper and its file format."""
