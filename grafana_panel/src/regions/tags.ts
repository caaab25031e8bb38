// Names in annotation tags, encoded as the backend's grafana/tags.py does.
import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils';

const LONGEST_VALUE = 100; // bytes
const UNSAFE = /[:\p{Cc}]|%(?=[0-9A-Fa-f]{2}|~)|^\p{Z}|\p{Z}$/gu;

export function encode(name: string): string {
  const text = name.replace(UNSAFE, encodeURIComponent);
  if (utf8ToBytes(text).length <= LONGEST_VALUE) {
    return text;
  }
  const ending = `%~${bytesToHex(sha256(utf8ToBytes(name))).slice(0, 20)}`;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(LONGEST_VALUE - ending.length));
  return text.slice(0, read) + ending;
}

/** A name that was too long stays cut. */
export function decode(value: string): string {
  return value.replace(/(%[0-9A-F]{2})+/g, (encoded) => {
    try {
      return decodeURIComponent(encoded);
    } catch {
      return encoded; // typed by a person
    }
  });
}

/** The first value of each key. */
export function byKey(tags: string[]): Map<string, string> {
  return new Map(tags.map((tag) => tag.split(':', 2) as [string, string]).reverse());
}
