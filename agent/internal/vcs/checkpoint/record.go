package checkpoint

import (
	"cmp"
	"io"
	"os"
	"slices"
	"time"
)

// continues reports whether s is more of the call or command that made earlier.
// What a command does after its call has returned is a step of its own, since
// the reply has already described the first.
func (s Step) continues(earlier Step) bool {
	return s.ID == earlier.ID || len(s.Spans) > 0 && slices.Equal(s.Spans, earlier.Spans) && s.Unattended == earlier.Unattended
}

// worthKeeping reports whether the changes deserve a step: something can be undone, or
// something was lost or pushed.
func worthKeeping(changes []change) bool {
	return slices.ContainsFunc(changes, func(c change) bool { return c.undoable() || c.destroys() || c.isPush() })
}

// record adds a step and returns its id, or 0 if it is not worth keeping. Changes that
// continue the newest step are merged into it. It needs txLock.
func (h *History) record(step Step, changes []change) (int, error) {
	if !worthKeeping(changes) {
		return 0, nil
	}
	last, err := h.newestID()
	if err != nil {
		return 0, err
	}
	weight := int64(stepWeight)
	for _, c := range changes {
		if c.before.stored() {
			weight += c.before.size
		}
	}
	if step.ID != 0 && step.ID == last && step.Doubt == "" && h.store.hasStep(last) {
		h.objects.gcCounter.add(weight - stepWeight)
		return last, h.store.extend(last, changes)
	}
	earlier, done, continues := h.continued(step, last)
	// Changes that cancel the earlier step out stay apart from it, so that an id
	// which has been listed keeps its meaning.
	if continues {
		done = netChanges(append(done, changes...))
	}
	if worthKeeping(done) {
		step.ID, step.Doubt, changes = earlier.ID, cmp.Or(step.Doubt, earlier.Doubt), done
	} else {
		step.ID = last + 1
	}
	step.Time = time.Now().Truncate(time.Second)
	if err := h.writeStep(step, changes); err != nil {
		return 0, err
	}
	h.lastWritten = step.ID
	h.objects.gcCounter.add(weight)
	return step.ID, nil
}

func (h *History) writeStep(step Step, changes []change) error {
	step.Summary = ""
	// A file tool's step has no subject and may still be extended, so its summary is not
	// stored.
	if summary, namesPaths := h.summarize(step, changes); !namesPaths && step.Subject != "" {
		step.Summary = summary
	}
	return h.store.write(h.store.stepPath(step.ID), func(temp *os.File) error { return encodeStep(temp, step, slices.Values(changes)) })
}

// extend appends changes to a step without rewriting it, since a tool may delete
// thousands of paths one by one.
func (s store) extend(id int, changes []change) error {
	return writeInPlace(s.stepPath(id), func(file *os.File) error {
		end, err := file.Seek(0, io.SeekEnd)
		if err == nil {
			_, err = appendFrame(file, end, slices.Values(changes))
		}
		return err
	})
}

// newestID is the highest id that has been given out, even if its step has since
// expired or been deleted. It lists the steps only if another agent has added
// one. It needs txLock.
func (h *History) newestID() (int, error) {
	if h.store.hasStep(h.lastWritten) && !h.store.hasStep(h.lastWritten+1) {
		return h.lastWritten, nil
	}
	ids, err := h.store.ids()
	return max(newest(ids), h.lastWritten, h.store.expiredID()), err
}

// continued returns the step with the given id and its changes, if step continues it.
// A step with a mark after it is complete.
func (h *History) continued(step Step, id int) (Step, []change, bool) {
	if step.ID == 0 && len(step.Spans) == 0 {
		return Step{}, nil, false
	}
	if head, ok := h.store.readHead(id); !ok || !step.continues(head) || h.isMarked(id) {
		return Step{}, nil, false
	}
	earlier, changes, err := h.readStep(id)
	return earlier, changes, err == nil
}
