"""Steppers as source code for other programs: plain C, and an add-on for PhysiCell."""
