// How each kind of value is written. formats.py does the same for the workbook and for pages without scripts.

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const DETAIL_BELOW = 10;

function numberFormat(decimals, style = "decimal") {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return new Intl.NumberFormat("en-US", { style, roundingMode: "halfEven", ...digits }).format;
}

const whole = numberFormat(0);
const cents = numberFormat(2);
const percent = numberFormat(0, "percent");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;

const byName = new Intl.Collator("en", { numeric: true }).compare;

const STYLES = {
  text: String,
  day(value) {
    const day = new Date(value);
    return `${day.getUTCDate()} ${MONTHS[day.getUTCMonth()]} ${day.getUTCFullYear()}`;
  },
  count: whole,
  units: (value) => (Math.abs(value) < DETAIL_BELOW ? String(Number(value.toFixed(1))) : whole(value)),
  money: (value) => (value && Math.abs(value) < DETAIL_BELOW ? cents(value) : whole(value)),
  ratio: cents,
  share: percent,
  chance: (value) => (value > 0.99 ? ">99%" : value < 0.01 ? "<1%" : percent(value)),
  fine_share: numberFormat(1, "percent"),
  score: numberFormat(3),
  degrees: (value) => value.toFixed(4),
};

function written(value, style) {
  return value === null ? "–" : STYLES[style](value);
}

function between(low, high, style) {
  return low === null || high === null ? "" : `${written(low, style)} to ${written(high, style)}`;
}

function counted(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

// For matching what was typed: without case and accents.
function folded(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

function wordsOf(text) {
  return folded(text).split(/\s+/).filter(Boolean);
}
