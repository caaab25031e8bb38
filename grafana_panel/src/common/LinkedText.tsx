import { TextLink } from '@grafana/ui';

const LINK = /(https?:\/\/[^\s<>"]*[^\s<>".,;:!?)])/;

/** A user's text. Its web addresses become links, and all else stays text. */
export function LinkedText({ text }: { text: string }) {
  return text.split(LINK).map((part, index) =>
    index % 2 ? (
      <TextLink key={index} href={part} variant="bodySmall" external>
        {part}
      </TextLink>
    ) : (
      part
    ),
  );
}
