import type { components, paths } from './schema';

type Schemas = components['schemas'];

export type Chart = Schemas['Chart'];
export type Contribution = Schemas['Contribution'];
export type Detail = Schemas['Detail'];
export type Diagnosis = Schemas['Diagnosis'];
export type UnclearTag = Schemas['Doubt'];
export type Entity = Schemas['EntityView'];
export type Health = Schemas['Health'];
export type Item = Schemas['Item'];
export type Learnt = Schemas['LearntView'];
export type Member = Schemas['Member'];
export type Monitor = Schemas['MonitorView'];
export type MonitorStatus = Schemas['MonitorStatus'];
export type Note = Schemas['NoteView'];
export type Opinion = Schemas['Opinion'];
export type Progress = Schemas['Progress'];
export type Queue = Schemas['Queue'];
export type QueueFilter = NonNullable<paths['/v1/queue']['get']['parameters']['query']>;
export type Region = Schemas['Region'];
export type Session = Schemas['Session'];
export type Span = Schemas['Window'];
export type Summary = Schemas['Summary'];
export type Understood = Schemas['Understood'];
export type Verdict = Schemas['VerdictView'];
export type Version = Schemas['VersionView'];
export type Works = Schemas['WorksView'];

export interface Series {
  monitor: string;
  entity: string;
  variable: string;
}
