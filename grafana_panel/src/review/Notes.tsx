import { Box, Button, Icon, IconButton, Input, Stack, Text } from '@grafana/ui';
import { useState } from 'react';

import { useAction } from '../api/queries';
import type { Note } from '../api/types';
import { useApp } from '../app/context';
import { formatMoment } from '../common/format';
import { CancelButton, Hint } from '../common/layout';
import { LinkedText } from '../common/LinkedText';
import { Failure } from '../common/states';

export function Notes({ notes }: { notes: Note[] }) {
  const { api, session, timeZone } = useApp();
  const remove = useAction(api.removeNote);
  return (
    notes.length > 0 && (
      <section aria-label="Notes">
        {notes.map(({ id, text, author, at }) => (
          <Stack key={id} alignItems="center" wrap="wrap" rowGap={0}>
            <Icon name="comment-alt" size="sm" />
            <Text variant="bodySmall">
              <LinkedText text={text} />
            </Text>
            <Hint>{`${author} · ${formatMoment(at, timeZone)}`}</Hint>
            {session.can_review && (
              <IconButton
                name="times"
                size="sm"
                tooltip="Remove the note"
                onClick={() => remove.mutate(id)}
              />
            )}
          </Stack>
        ))}
        <Failure title="The note was not removed" error={remove.error} />
      </section>
    )
  );
}

export function NoteForm({ incident, onClose }: { incident: number; onClose: () => void }) {
  const { api } = useApp();
  const [text, setText] = useState('');
  const add = useAction(() => api.addNote(incident, text));
  const ready = Boolean(text.trim()) && !add.isPending;
  const save = () => ready && add.mutate(undefined, { onSuccess: onClose });
  return (
    <>
      <Stack wrap="wrap">
        <Box flex="1 1 240px">
          <Input
            autoFocus
            aria-label="Note"
            placeholder="A note or ticket link for the next shift"
            maxLength={1000}
            value={text}
            onChange={(event) => setText(event.currentTarget.value)}
            onKeyDown={(event) => event.key === 'Enter' && save()}
          />
        </Box>
        <Button disabled={!ready} onClick={save}>
          Save note
        </Button>
        <CancelButton onClick={onClose} />
      </Stack>
      <Failure title="The note was not saved" error={add.error} />
    </>
  );
}
