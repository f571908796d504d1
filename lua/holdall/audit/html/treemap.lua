-- The part of the page's script that divides a rectangle.

return [==[
// How far from square the worst box of a row is, when the row lies along a side of this length.
function worstRatio(largest, smallest, total, side) {
  const thickness = total / side;
  return Math.max(largest / thickness ** 2, thickness ** 2 / smallest);
}

// A squarified treemap: gives each of the areas, which are sorted largest first, a rectangle inside `space`.
function squarify(areas, space) {
  let { x, y, width, height } = space;
  const rectangles = [];
  while (rectangles.length < areas.length) {
    const first = rectangles.length, upright = width >= height, side = upright ? height : width;
    let end = first + 1, total = areas[first];
    while (end < areas.length && worstRatio(areas[first], areas[end], total + areas[end], side) <=
                                 worstRatio(areas[first], areas[end - 1], total, side)) {
      total += areas[end++];
    }
    const thickness = total / side;
    for (let index = first, offset = 0; index < end; index++) {
      const length = areas[index] / thickness;
      rectangles.push(upright ? { x, y: y + offset, width: thickness, height: length }
                              : { x: x + offset, y, width: length, height: thickness });
      offset += length;
    }
    if (upright) { x += thickness; width -= thickness; } else { y += thickness; height -= thickness; }
  }
  return rectangles;
}

]==]
