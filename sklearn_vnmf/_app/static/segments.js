// Functions of segments, which are arrays that start with [start, end, label].

const sortSegments = (segments) => segments.toSorted((a, b) => a[0] - b[0]);

export function clipSegments(segments, { start, end }) {
  return segments
    .map(([from, to, ...rest]) => [Math.max(from, start), Math.min(to, end), ...rest])
    .filter(([from, to]) => from < to);
}

export function isCoveredBy(segments, { start, end }) {
  let coveredUntil = start;
  for (const [from, to] of sortSegments(segments)) {
    if (from <= coveredUntil) coveredUntil = Math.max(coveredUntil, to);
  }
  return coveredUntil >= end;
}

/** Give each segment the lowest level that is free at its start. */
export function assignLevels(segments) {
  const levelEnds = [];
  const bars = sortSegments(segments).map(([start, end, label]) => {
    let level = levelEnds.findIndex((levelEnd) => levelEnd <= start);
    if (level < 0) level = levelEnds.length;
    levelEnds[level] = end;
    return { start, end, label, level };
  });
  return { bars, levelCount: levelEnds.length };
}
