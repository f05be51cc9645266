"""The guarded stepper, the forecaster, and the file that holds either."""
