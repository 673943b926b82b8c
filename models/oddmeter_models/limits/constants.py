"""The constants of the forecast of limits. `python -m benchmarks.limits` measures them."""

BLOCK = 300  # seconds behind each recent peak, and between forecasts
BLOCKS = 64  # recent peaks
HOURS = 15 * 24  # hourly peaks: enough to have seen a weekly clean-up twice

# Seasonality.
FEWEST_DAYS, MOST_DAYS = 3, 7  # behind the daily profile
PROFILE_GAIN = 0.5  # of the deviation, that a profile may leave
BROKEN = 0.25  # a profile no longer holds once a day has passed without this share of its fall
TOLERANCE = 1.15  # a climb is ordinary up to this many times the usual drawdown
STEEP = 2.0  # and up to this many times the usual rate

# The trend. A window is four segments; the longest come first.
BLOCK_SEGMENTS = (16, 12, 8, 6, 4, 3, 2, 1)
HOUR_SEGMENTS = (84, 48, 24, 12, 6, 4, 3, 2)
REACH = 20  # segments that a window can see ahead: more warn sooner, fewer trust less to a brief climb
AGE_REACH = 1.25  # the same, in ages of a series that is new or has restarted
UNEVEN = 1.5  # the rate is at most this many times that of the slowest segment
SLOWING = 0.9  # a climb saturates if each rise is under this share of the one before
NOISE_POINTS = 8  # behind the estimate of noise; a warm-up has had few
STRAIGHT = 1.01  # rises as alike as this are a countdown, which is trusted at any distance

# The alarm.
WAIT = 1 / 16  # of the time left, and up to an hour, for which a forecast must stand
RELEASE = 1.5  # of the distance at which a danger begins, beyond which it may end
CLOSE = 0.1  # of the most headroom that a series has had; with less, it is as good as at its limit
CONFIRM = 600  # seconds after which a clean-up, or a series' absence, is believed
CALM = 3600  # seconds without a threat, beyond one segment, after which a series has levelled off
