import { DataSourcePlugin } from '@grafana/data';

import { RegionsSource } from '../regions/source';

export const plugin = new DataSourcePlugin(RegionsSource);
