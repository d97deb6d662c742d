/** The first circle that is found, as the names along it. */
export function circleIn(
  imports: Map<string, string[]>,
  path: string[] = [],
  sound = new Set<string>(),
): string[] | undefined {
  for (const file of path.length > 0
    ? (imports.get(path[path.length - 1]) ?? [])
    : imports.keys()) {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    const circle = !sound.has(file) && circleIn(imports, [...path, file], sound);
    if (circle) return circle;
    sound.add(file);
  }
}
