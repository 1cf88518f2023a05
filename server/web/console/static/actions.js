// What a user can do to a stream. Each button is disabled unless the user has the right to its command.

import { ask, NoAnswer, post } from './api.js';
import { el, show } from './dom.js';
import { count, counted, time } from './format.js';
import { button, name } from './widgets.js';

const outcomeShownMs = 8000;

let hideOutcome;

// tell shows how an action is going or has gone, or with no text takes that away.
function tell(tone, text) {
  const outcome = document.getElementById('outcome');
  const hide = () => show(outcome);
  clearTimeout(hideOutcome);
  show(outcome, text && el('div', { class: `card ${tone}` }, el('span', {}, text), button('Dismiss', hide)));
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

  // run is given a function that sends the action. It returns a sentence for success, throws one for a failure, and
  // returns nothing if the user has thought better of it.
  #button({ text, label, action, isDestructive, run }) {
    const send = parameters => {
      if (!document.querySelector('#outcome .faint')) tell('faint', 'Working…');
      return post({ action, db: this.#key.db, key: this.#key.key.raw, ...parameters });
    };
    const onclick = async event => {
      // By the second click of a double click, another row may have come under the pointer.
      if (event.detail > 1) return;
      if (isActing) return tell('faint', 'The last action is still under way…');
      isActing = true;
      try {
        const success = await run(send);
        tell('good', success);
        if (success) this.#onDone(true);
      } catch (error) {
        tell('bad', error instanceof NoAnswer ? 'This node gave no answer, so this may or may not have been done. Look before you try again.' : error.message);
        this.#onDone(false);
      }
      isActing = false;
    };
    const isAllowed = this.#key.actions.includes(action);
    return button(text, onclick, {
      'aria-label': label, disabled: !isAllowed && '', title: !isAllowed && 'This user does not have the right.', class: isDestructive && 'destroys',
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
        const outcome = await send({ subject: row.label });
        if (outcome.count === 0) throw new Error(`It was not sent back: ${outcome.problem}`);
        return `Sent ${row.label} back to the group ${row.failure.group} of ${row.failure.stream.text}.`;
      },
    });
  }

  #delete(row) {
    return this.#button({
      text: 'Delete', label: `Delete ${row.label}`, action: 'delete', isDestructive: true,
      run: async send => {
        const detail = [name(row.label), ' will be gone from ', name(this.#key.key.text), ' for good.'];
        if (!await confirm({ question: 'Delete this dead letter?', detail, agree: 'Delete it', isDestructive: true })) return undefined;
        const outcome = await send({ subject: row.label });
        if (outcome.count === 0) throw new Error('Nothing was deleted: it had already been sent back or deleted.');
        return `Deleted ${row.label}.`;
      },
    });
  }

  #cancel(row) {
    return this.#button({
      text: 'Cancel', label: `Cancel ${row.label}`, action: 'cancel', isDestructive: true,
      run: async send => {
        const detail = [name(row.label), ` is due at ${time(row.ms)}. It will never be added to `, name(this.#key.key.text), '.'];
        if (!await confirm({ question: 'Cancel this delayed entry?', detail, agree: 'Cancel the entry', isDestructive: true })) return undefined;
        const outcome = await send({ subject: row.label });
        if (outcome.count === 0) throw new Error('Nothing was cancelled: it had already come due, or been cancelled.');
        return `Cancelled ${row.label}.`;
      },
    });
  }

  // forAllLetters returns the buttons for all the key's dead letters, or only those of the stream origin if that is given.
  forAllLetters(origin) {
    const forAll = (text, action, words) => this.#button({
      text, action, isDestructive: words.isDestructive, run: send => this.#actOnLetters(send, origin, words),
    });
    return [
      forAll('Send all back', 'redrive', {
        verb: 'Send back', agree: 'Send them back', done: 'Sent back', effect: 'Each is delivered again to the group that failed it.',
      }),
      forAll('Delete all', 'delete', {
        verb: 'Delete', agree: 'Delete them', done: 'Deleted', effect: 'They will be gone for good.', isDestructive: true,
      }),
    ];
  }

  // The letters are listed first, and then named by their IDs. So nothing is touched that the user was not asked about.
  async #actOnLetters(send, origin, { verb, agree, done, effect, isDestructive }) {
    const { batches, total, others } = await this.#findLetters(origin);
    const whose = origin ? ` of ${origin.text}` : '';
    if (total === 0) throw new Error(`There are no dead letters${whose} here.`);
    tell();
    const detail = [effect, others > 0 && [' The rest of ', name(this.#key.key.text), `, ${counted(others, 'entry', 'entries')}, stays as it is.`]];
    if (!await confirm({ question: `${verb} ${counted(total, 'dead letter')}${whose}?`, detail, agree, isDestructive })) return undefined;
    let affected = 0, firstProblem = '';
    for (const ids of batches) {
      const outcome = await send({ subject: ids.join(' ') }).catch(error => {
        throw affected === 0 ? error : new Error(`${done} at least ${count(affected)} of ${count(total)}. Then: ${error.message}`);
      });
      affected += outcome.count;
      firstProblem ||= outcome.problem;
      tell('faint', `${done} ${count(affected)} of ${count(total)}…`);
    }
    if (affected < total) throw new Error(`${done} ${count(affected)} of ${count(total)}: ${firstProblem || 'the others had gone already.'}`);
    return `${done} ${counted(total, 'dead letter')}.`;
  }

  async #findLetters(origin) {
    const { db, key, stream } = this.#key;
    const found = { batches: [], total: 0, others: 0 };
    for (let from = '0-0'; from;) {
      tell('faint', `Counting dead letters: ${count(found.total)}…`);
      const { data: batch } = await ask('letters', { db, key: key.raw, origin: origin?.raw, from, to: stream.last_id }).catch(error => {
        throw new Error(`Nothing was changed. ${error.message}`);
      });
      if (batch.ids.length > 0) found.batches.push(batch.ids);
      found.total += batch.ids.length;
      found.others += batch.others;
      from = batch.next;
    }
    return found;
  }
}
