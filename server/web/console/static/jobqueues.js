// The queues of job frameworks. Each is several keys, which are its parts.

import { count } from './format.js';
import { numberColumn, sortedTable } from './table.js';
import { badge, faint, inDatabase, link, name, tab, tabs } from './widgets.js';

const placeOf = (queue, part) => ({
  db: queue.db, key: part.key.raw, framework: queue.framework, prefix: queue.prefix.raw, queue: queue.name.raw,
});

const fullest = parts => parts.find(part => part.count > 0) ?? parts[0];

export const jobQueueName = queue => queue.name.text ? name(queue.name.text) : `All ${queue.framework} queues`;

export function jobQueueTable(queues, place) {
  const stateColumn = (title, state) => {
    const partsOf = queue => queue.parts.filter(part => part.state === state);
    const total = queue => partsOf(queue).reduce((sum, part) => (sum ?? 0) + part.count, undefined);
    return numberColumn(title, total, { format: (jobs, queue) => link(placeOf(queue, fullest(partsOf(queue))), count(jobs)) });
  };
  const title = q => [link(placeOf(q, fullest(q.parts)), jobQueueName(q)), inDatabase(q.db), q.paused && badge('warn', 'paused')];
  const columns = [
    { title: 'Queue', class: 'lead', sortBy: q => q.name.text || `All ${q.framework}`, cell: title },
    { title: 'Framework', class: 'wide plain', sortBy: q => q.framework, cell: q => [q.framework, ' ', q.prefix.text && faint(name(q.prefix.text))] },
    stateColumn('Waiting', 'waiting'),
    stateColumn('Active', 'active'),
    stateColumn('Delayed', 'delayed'),
    stateColumn('Failed', 'failed'),
  ];
  const keyOf = q => [q.db, q.framework, q.prefix.raw, q.name.raw].join(' ');
  return sortedTable({ id: 'jobs', label: 'Job queues', place, columns, rows: queues, keyOf });
}

export const partTabs = (queue, place) => tabs('Parts of the queue',
  queue.parts.map(part => tab(placeOf(queue, part), part.key.raw === place.key, `${part.label} `, faint(count(part.count)))));
