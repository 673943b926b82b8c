// Times are Unix seconds everywhere, and meet a zone only here. So a plot runs evenly through a clock change.

const MINUTE = 60,
  HOUR = 3600,
  DAY = 86400;
const SPACINGS = [
  1,
  5,
  15,
  ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  ...[1, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14, 28, 91, 364].map((n) => n * DAY),
];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

export let zone;
let format;

export function useZone(name) {
  zone = name;
  const numeric = Object.fromEntries(
    ["year", "month", "day", "hour", "minute", "second"].map((part) => [part, "numeric"]),
  );
  format = new Intl.DateTimeFormat("en-GB", {
    ...numeric,
    weekday: "short",
    hourCycle: "h23",
    timeZone: name,
    timeZoneName: "short",
  });
}

const parts = (time) =>
  Object.fromEntries(format.formatToParts(1000 * time).map(({ type, value }) => [type, value]));

function offset(time) {
  const { year, month, day, hour, minute, second } = parts(time);
  return Date.UTC(year, month - 1, day, hour, minute, second) / 1000 - Math.floor(time);
}

export function clock(time, withSeconds = time % MINUTE > 0) {
  const { hour, minute, second } = parts(time);
  return `${hour.padStart(2, "0")}:${minute}${withSeconds ? ":" + second : ""}`;
}

export function date(time) {
  const { weekday, day, month } = parts(time);
  return `${weekday} ${Number(day)} ${MONTHS[month - 1]}`;
}

export const moment = (time) => `${date(time)} ${clock(time)}`;

/** The zone's name tells apart the two times that a night of clock change has twice. */
export const exactMoment = (time) => `${moment(time)} ${parts(time).timeZoneName}`;

/** The two largest units: `6d 23h`. */
export function duration(seconds) {
  if (seconds >= 10 * MINUTE) seconds = Math.round(seconds / MINUTE) * MINUTE;
  const counts = [seconds / DAY, (seconds % DAY) / HOUR, (seconds % HOUR) / MINUTE, seconds % MINUTE].map(
    Math.floor,
  );
  return (
    counts
      .flatMap((count, at) => (count > 0 ? count + "dhms"[at] : []))
      .slice(0, 2)
      .join(" ") || "0s"
  );
}

/** [[time, text]], at round local times. */
export function timeTicks([from, to], most) {
  const spacing = SPACINGS.find((each) => each >= (to - from) / most) ?? SPACINGS.at(-1);
  const before = offset(from),
    ticks = [];
  for (
    let local = Math.floor((from + before) / spacing) * spacing;
    local - before <= to + HOUR;
    local += spacing
  ) {
    const time = local - (spacing > HOUR ? offset(local - before) : before);
    const isMidnight = (time + offset(time)) % DAY === 0;
    if (time >= from && time <= to)
      ticks.push([time, isMidnight ? date(time).slice(4) : clock(time, spacing < MINUTE)]);
  }
  return ticks;
}
