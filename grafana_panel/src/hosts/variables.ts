interface Variable {
  name: string;
  query?: unknown;
}

/** The tag whose values an InfluxQL or Flux variable lists. */
const LISTED_TAG = /\b(?:with\s+key\s*=|tag\s*:)\s*"?([^"\s,)]+)/i;

/**
 * The values chosen in the dashboard variable that has this name in any case, or else lists this tag.
 * None if there is no such variable, or it is on All.
 */
export function chosenValues(
  key: string,
  variables: Variable[],
  interpolate: (text: string) => string,
): string[] {
  const same = (text?: string) => text?.toLowerCase() === key.toLowerCase();
  const named = variables.find(({ name }) => name === key) ?? variables.find(({ name }) => same(name));
  const listing = variables.filter(({ query }) => same(LISTED_TAG.exec(textOf(query))?.[1]));
  const values = (named ? [named] : listing).flatMap(({ name }) =>
    // This is the one format that tells All from a list of every option, and keeps commas in values.
    new URLSearchParams(interpolate(`\${${name}:queryparam}`)).getAll(`var-${name}`),
  );
  return values.includes('$__all') ? [] : [...new Set(values)].filter(Boolean);
}

function textOf(query: unknown): string {
  return String((query as Variable | undefined)?.query ?? query);
}
