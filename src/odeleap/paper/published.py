"""What "Accelerated solving of coupled, non-linear ODEs through LSTM-AI" (arXiv:2009.08278) states."""

EULER_STEP = 0.01  # minutes
STEPS = 50_000
STEPS_PER_SAMPLE = 25
SAMPLE_MINUTES = STEPS_PER_SAMPLE * EULER_STEP
RUNS, TRAINING_RUNS = 100_000, 1000
MINUTES_FOR_RUNS = 80
LOOKAHEADS = (1, 5, 10, 15, 25, 50)

STATES, HIDDEN = 6, 50
BATCH = 30
LEARNING_RATE = 1e-4
TARGET_ERROR = 0.03

TIMINGS = 10
# Its Table 1: the mean times of Euler and of the LSTM. It gives no unit, and we read them as seconds.
TABLE_1 = frozendict(
    {
        1: (1.625e-05, 1.66e-06),
        5: (1.12e-04, 1.90e-06),
        10: (1.14e-04, 1.43e-06),
        15: (3.05e-04, 1.91e-06),
        25: (4.22e-04, 2.14e-06),
        50: (4.99e-04, 1.91e-06),
    }
)
