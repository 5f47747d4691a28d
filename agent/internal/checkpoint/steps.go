package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/roots"
)

// Step describes a checkpoint. Its file holds this as a line of JSON, and then
// frames of its changes.
type Step struct {
	ID   int       `json:"-"`
	Time time.Time `json:"time"`
	Tool string    `json:"tool"`
	// Summary is stored only where it names no path, since what is hidden
	// depends on who reads it.
	Summary string `json:"summary,omitempty"`

	// Subject is the command's line, or what a restore took back.
	Subject string `json:"subject,omitempty"`
	// Doubt, if set, is why these changes may well be a person's.
	Doubt Doubt `json:"doubt,omitempty"`
	// Spans names the commands that ran while the changes were made, the
	// step's own first.
	Spans []string `json:"spans,omitempty"`
	// Exact says that a directory among the changes does not stand for its entries.
	Exact bool `json:"exact,omitempty"`
}

// Doubt marks a step that nobody was waiting for, and that may therefore span
// hours of a person's work. It is undone only when named, or by force.
type Doubt string

// The reasons for doubt.
const (
	Background  Doubt = "in the background"
	Interrupted Doubt = "interrupted"
)

// stepWeight is what a step counts toward the next sweep, beside its contents.
const stepWeight = 128 << 10

func encodeStep(step Step, changes []change) []byte {
	head, _ := json.Marshal(step) // Strings and the present time always encode.
	return appendFrame(append(head, '\n'), changes)
}

func decodeStep(data []byte) (step Step, changes []change, err error) {
	head, frame, _ := bytes.Cut(data, []byte("\n"))
	if json.Unmarshal(head, &step) != nil {
		return step, nil, errDamaged
	}
	changes, frame, err = readFrame(frame)
	// A later frame that is not whole is still in the ledger, for recovery.
	for more, rest, torn := readFrame(frame); torn == nil; more, rest, torn = readFrame(rest) {
		changes = append(changes, more...)
	}
	return step, changes, err
}

func (s store) stepPath(id int) string { return s.join(stepsDir, strconv.Itoa(id)) }

// ids lists the steps, oldest first.
func (s store) ids() (ids []int, err error) {
	dir, err := os.Open(s.join(stepsDir))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// idsFrom lists the step first, or for 0 the newest, and those after it.
func (s store) idsFrom(first int) ([]int, error) {
	ids, err := s.ids()
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, fault.New(fault.NotFound, "there are no checkpoints").Next("A step that changes a file leaves one; there is nothing to undo yet.")
	}
	i := slices.Index(ids, cmp.Or(first, newest(ids)))
	if i < 0 {
		return nil, fault.New(fault.NotFound, "there is no checkpoint %d", first).Next("Choose one of those that are kept, from %d to %d.", ids[0], newest(ids))
	}
	return ids[i:], nil
}

func newest(ids []int) int {
	if len(ids) == 0 {
		return 0
	}
	return ids[len(ids)-1]
}

func (h *History) readStep(id int) (Step, []change, error) {
	data, err := os.ReadFile(h.store.stepPath(id))
	if err != nil {
		return Step{}, nil, err
	}
	step, changes, err := decodeStep(data)
	if err != nil {
		return step, nil, fault.New(Unusable, "checkpoint %d is damaged", id).Next("Only the steps after it can be undone.")
	}
	if step.ID = id; step.Summary == "" {
		step.Summary, _ = h.summarize(step, changes)
	}
	return step, changes, nil
}

// readHead reads a step without its changes.
func (s store) readHead(id int) (Step, bool) {
	file, err := os.Open(s.stepPath(id))
	if err != nil {
		return Step{}, false
	}
	defer file.Close()
	step := Step{ID: id}
	head, err := bufio.NewReader(file).ReadBytes('\n')
	return step, err == nil && json.Unmarshal(head, &step) == nil
}

// continues reports whether s is more of the call or command that made earlier.
func (s Step) continues(earlier Step) bool {
	return s.ID == earlier.ID || len(s.Spans) > 0 && slices.Equal(s.Spans, earlier.Spans)
}

// worthKeeping reports whether something could be undone, or was lost.
func worthKeeping(changes []change) bool {
	return slices.ContainsFunc(changes, func(c change) bool { return c.undoable() || c.destroys() })
}

// record adds a step, with the ledger held, and returns its id, or 0 if it is
// not worth keeping. Changes that continue the newest step join it.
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
	if step.ID != 0 && step.ID == last && step.Doubt == "" {
		h.objects.unswept.Add(weight - stepWeight)
		return last, h.store.extend(last, changes)
	}
	if earlier, done, ok := h.continued(step, last); ok {
		step.ID, step.Doubt = earlier.ID, cmp.Or(step.Doubt, earlier.Doubt)
		if changes = net(append(done, changes...)); !worthKeeping(changes) {
			return 0, os.Remove(h.store.stepPath(step.ID))
		}
	} else {
		step.ID = last + 1
	}
	step.Time, step.Summary = time.Now().Truncate(time.Second), ""
	// A file tool's step, which has no subject, may yet be extended.
	if summary, namesPaths := h.summarize(step, changes); !namesPaths && step.Subject != "" {
		step.Summary = summary
	}
	if err := h.store.writeBytes(h.store.stepPath(step.ID), encodeStep(step, changes)); err != nil {
		return 0, err
	}
	h.recent = step.ID
	for old := step.ID - h.options.MaxSteps; old > 0 && unix.Unlink(h.store.stepPath(old)) == nil; {
		old-- // A kill has left more than one.
	}
	// Agents that each live for a few calls never build up enough weight.
	if step.ID%500 == 0 {
		weight += h.options.MaxBytes
	}
	h.objects.unswept.Add(weight)
	return step.ID, nil
}

// extend adds to a step in time that does not depend on what it holds, since a
// tool may delete thousands of paths one by one.
func (s store) extend(id int, changes []change) error {
	file, err := os.OpenFile(s.stepPath(id), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		if _, err = file.Write(appendFrame(nil, changes)); err != nil {
			err = errors.Join(err, file.Truncate(end))
		}
	}
	return errors.Join(err, file.Close())
}

// newestID spares listing the steps where no other agent has added one. It
// needs the ledger.
func (h *History) newestID() (int, error) {
	exists := func(id int) bool { return unix.Access(h.store.stepPath(id), unix.F_OK) == nil }
	if exists(h.recent) && !exists(h.recent+1) {
		return h.recent, nil
	}
	ids, err := h.store.ids()
	return newest(ids), err
}

// continued reads the step id, if step continues it.
func (h *History) continued(step Step, id int) (Step, []change, bool) {
	if step.ID == 0 && len(step.Spans) == 0 {
		return Step{}, nil, false
	}
	if head, ok := h.store.readHead(id); !ok || !step.continues(head) {
		return Step{}, nil, false
	}
	earlier, changes, err := h.readStep(id)
	return earlier, changes, err == nil
}

// List returns the steps that are kept, newest first.
func (h *History) List(ctx context.Context) ([]Step, error) {
	if err := h.enterSettled(ctx); err != nil {
		return nil, unusable(err)
	}
	defer h.leave()
	ids, err := h.store.ids()
	var steps []Step
	for _, id := range slices.Backward(ids) {
		step, whole := h.store.readHead(id)
		if whole && step.Summary == "" {
			step, _, _ = h.readStep(id) // A damaged step is left out.
		}
		if step.Summary != "" {
			steps = append(steps, step)
		}
	}
	return steps, unusable(err)
}

// ParseID reads the id of a checkpoint. The empty text gives 0, for the newest.
func ParseID(text string) (int, error) {
	id, err := strconv.Atoi(text)
	if text != "" && (err != nil || id < 1) {
		return 0, fault.New(fault.InvalidArgument, "%q is not the id of a checkpoint", clip(text)).Next("Give a number from the list of checkpoints.")
	}
	return id, nil
}

// Select reads a client's choice of a step and of paths in it. A link at the
// end of a name is meant itself.
func Select(set *roots.Set, idText string, names []string) (id int, paths []roots.Path, err error) {
	for _, name := range names {
		p, err := set.ResolveEntry(name)
		if err != nil {
			return 0, nil, err
		}
		paths = append(paths, p)
	}
	id, err = ParseID(idText)
	return id, paths, err
}
