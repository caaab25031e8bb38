/** The values chosen in a dashboard variable: none if there is no such variable, or it is on All. */
export function chosenValues(name: string, interpolate: (text: string) => string): string[] {
  // This is the one format that tells All from a list of every option, and keeps commas in values.
  const values = new URLSearchParams(interpolate(`\${${name}:queryparam}`)).getAll(`var-${name}`);
  return values.includes('$__all') ? [] : values.filter(Boolean);
}
