"""Every constant of the core that was chosen by measurement or by judgement.

`python -m benchmarks.accuracy` shows what each mechanism is worth, and how constants fare on other data.
"""

# Used by every stage.
MOST = 0.8  # a share of cases. As a quantile: higher covers heavier tails, lower shrugs off more incidents
RARE = 0.02  # a share of points that is negligible
REPEATS = 3  # the fewest times that something must have happened to be a routine
SIZE_RATIO = 1.4  # two bursts are alike if neither is this many times the other

# The forecast.
SLOT = 600  # seconds; the profile's resolution, and how early or late an edge or a weekly job may come
RECENT_DAYS = 7  # that make the shape and the level: more steady them, fewer follow a change sooner
LOG_OFFSET = 0.03  # of a high value; the logarithm turns linear below it, so that zero is not infinitely far
STEADY = 2.0  # a trend whose hourly rise is this many MADs of itself is taken to be linear
WEEKEND_GAIN = 0.8  # of the error, that a weekend must bring: it is learnt from few days, and searched for
HOLIDAY = 1.15  # of the way to a weekend, that a listed day may go: more forgives a misfit, and hides more
CLOCK_GAIN = 0.95  # the same, for another zone's clock
EDGE = 4.0  # an edge of the profile is this many times its mean change between slots
FALL = 5.0  # a restart falls by this many of the series' usual steps
LANDING = 0.15  # of the usual fall; how close to each other restarts must land, and a warm-up must end
CHANCE = 1e-3  # that bursts at random times would look as regular as a rhythm must
LEAST_JITTER, MOST_JITTER = 0.04, 0.15  # the share of its period by which a burst may be early or late
SHORT_PERIOD = (
    3 * 3600
)  # seconds; bursts this frequent raise the threshold of every hour, and need no allowance

# The evidence.
POINTS = 15  # in a median: more steady it, fewer see a fault sooner
BLOCKS = 48  # of such medians, that are remembered
GRADUAL_FROM, GRADUAL_TO = 6, 13  # the ages, in blocks, of the reference that shows a ramp
RETURN = 0.5  # a move is a return if it ends within this share of its length from a level that was kept

# The calibration.
POINT_MARGIN = 2.6  # a point's threshold, in usual peaks
DIP = 0.85  # of that, downwards, where a series cannot fall as far as it can rise
LEVEL_MARGIN = 3.35  # a median's
PEAK_STEPS, LEVEL_PEAK_STEPS = 6, 60  # the fewest behind a peak of points, and of medians
ROUTINE = 0.8  # of its usual peak, the least size that a daily routine gives its hour
STILL_LEVEL = 0.25  # of a point's threshold, that of a median which has never moved
MINOR_ABRUPT, MINOR_SLOW = 0.27, 0.45  # logarithms; a smaller shift of level is nobody's concern
MOST_WIDENING = 4.0  # of a threshold, to let such a shift pass
YOUNG_READINGS = 24  # before the first score
NOISE_PACE = 0.01  # the share by which a band widens with each point that comes halfway to its edge
SIGMAS = 5.0  # sampling error is allowed for up to a chance as small as that of so many standard deviations
SIBLINGS = 50  # at a time, from which a group is learnt: more steady it, fewer take less memory

# The episodes.
RELEASE = 0.7  # of the threshold that raised an alarm, under which it ends
DRIFT = 1 / 3  # a level is not settled while its present slope would explain this share of its shift
