// What a user can do to a stream. Each button is disabled unless the user has the right to its command.

import { NoAnswer, post } from './api.js';
import { el, show } from './dom.js';
import { counted, time } from './format.js';
import { button, name } from './widgets.js';

// Q.REDRIVE sends back at most so many in one call.
const redriveBatch = 10_000;
const outcomeShownMs = 8000;

let hideOutcome;

function tell(tone, text) {
  const outcome = document.getElementById('outcome');
  const hide = () => show(outcome);
  clearTimeout(hideOutcome);
  show(outcome, el('div', { class: `card ${tone}` }, el('span', {}, text), button('Dismiss', hide)));
  if (tone === 'good') hideOutcome = setTimeout(hide, outcomeShownMs);
}

// confirm resolves to whether the user agrees. The focus starts on the choice that does nothing.
function confirm({ question, detail, agree, isDestructive }) {
  const dialog = document.querySelector('dialog');
  dialog.replaceChildren(el('form', { method: 'dialog' },
    el('h2', { id: 'question' }, question),
    el('p', {}, detail),
    el('div', { class: 'buttons' },
      el('button', { autofocus: '' }, 'Go back'),
      el('button', { value: 'agreed', class: isDestructive ? 'danger' : 'primary' }, agree))));
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => resolve(dialog.returnValue === 'agreed'), { once: true }));
}

let isActing = false;

// Actions makes the buttons for one key. onDone is called after an action, with whether it surely succeeded.
export class Actions {
  #key;
  #onDone;

  constructor(key, onDone) {
    this.#key = key;
    this.#onDone = onDone;
  }

  // run returns a sentence for success, and throws one for a failure.
  #button({ text, label, action, confirmation, run }) {
    const send = parameters => post({ action, db: this.#key.db, key: this.#key.key.raw, ...parameters });
    const onclick = async () => {
      if (isActing || (confirmation && !await confirm(confirmation))) return;
      isActing = true;
      tell('faint', 'Working…');
      let hasSucceeded = false;
      try {
        tell('good', await run(send));
        hasSucceeded = true;
      } catch (error) {
        tell('bad', error instanceof NoAnswer ? 'This node gave no answer, so this may or may not have been done. Look before you try again.' : error.message);
      }
      isActing = false;
      this.#onDone(hasSucceeded);
    };
    const isAllowed = this.#key.actions.includes(action);
    return button(text, onclick, {
      'aria-label': label, disabled: !isAllowed && '', title: !isAllowed && 'This user does not have the right.',
      class: confirmation?.isDestructive && 'destroys',
    });
  }

  pauseOrResume(group) {
    const [text, action, done] = group.paused ? ['Resume', 'resume', 'Resumed'] : ['Pause', 'pause', 'Paused'];
    return this.#button({
      text, action, label: `${text} ${group.name.text}`,
      run: async send => {
        await send({ group: group.name.raw });
        return `${done} the group ${group.name.text}.`;
      },
    });
  }

  // forRow returns the buttons for a dead letter or a delayed entry.
  forRow(row, list) {
    if (list === 'delayed') return this.#cancel(row);
    return list !== 'pending' && row.failure && [this.#sendBack(row), this.#delete(row)];
  }

  #sendBack(row) {
    return this.#button({
      text: 'Send back', label: `Send back ${row.label}`, action: 'redrive',
      run: async send => {
        const { count, problem } = await send({ subject: row.label });
        if (count === 0) throw new Error(`It was not sent back: ${problem}`);
        return `Sent ${row.label} back to the group ${row.failure.group} of ${row.failure.stream.text}.`;
      },
    });
  }

  #delete(row) {
    return this.#button({
      text: 'Delete', label: `Delete ${row.label}`, action: 'delete',
      confirmation: {
        question: 'Delete this dead letter?', agree: 'Delete it', isDestructive: true,
        detail: [name(row.label), ' will be gone from ', name(this.#key.key.text), ' for good.'],
      },
      run: async send => {
        const { count } = await send({ subject: row.label });
        if (count === 0) throw new Error('Nothing was deleted: it had already been sent back or deleted.');
        return `Deleted ${row.label}.`;
      },
    });
  }

  #cancel(row) {
    return this.#button({
      text: 'Cancel', label: `Cancel ${row.label}`, action: 'cancel',
      confirmation: {
        question: 'Cancel this delayed entry?', agree: 'Cancel the entry', isDestructive: true,
        detail: [name(row.label), ` is due at ${time(row.ms)}. It will never be added to `, name(this.#key.key.text), '.'],
      },
      run: async send => {
        const { count } = await send({ subject: row.label });
        if (count === 0) throw new Error('Nothing was cancelled: it had already come due, or been cancelled.');
        return `Cancelled ${row.label}.`;
      },
    });
  }

  // sendAllBack stops at the number that the user was shown, so that it ends even if the jobs fail again at once.
  sendAllBack({ length }) {
    return this.#button({
      text: 'Send all back', action: 'redrive-oldest',
      confirmation: {
        question: `Send back ${counted(length, 'dead letter')}?`, agree: 'Send them back',
        detail: ['Each one in ', name(this.#key.key.text), ' is delivered again to the group that failed it.'],
      },
      run: async send => {
        let sent = 0, outcome;
        do {
          outcome = await send({ subject: Math.min(length - sent, redriveBatch) });
          sent += outcome.count;
          tell('faint', `Sent back ${counted(sent, 'dead letter')} so far…`);
        } while (sent < length && outcome.count > 0);
        const summary = `Sent back ${counted(sent, 'dead letter')}.`;
        if (outcome.problem) throw new Error(`${summary} Some stay: ${outcome.problem}`);
        return summary;
      },
    });
  }

  deleteAll({ length, last_id: lastID }) {
    return this.#button({
      text: 'Delete all', action: 'delete-up-to',
      confirmation: {
        question: `Delete ${counted(length, 'entry', 'entries')}?`, agree: 'Delete them', isDestructive: true,
        detail: ['All that is in ', name(this.#key.key.text), ' will be gone for good. Dead letters that come from now on are kept.'],
      },
      run: async send => {
        const { count } = await send({ subject: lastID });
        return `Deleted ${counted(count, 'entry', 'entries')}.`;
      },
    });
  }
}
