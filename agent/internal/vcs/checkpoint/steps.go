package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/internal/fault"
)

// Step describes a checkpoint. Its file holds this as a line of JSON, and then
// frames of its changes.
type Step struct {
	ID   int       `json:"-"`
	Time time.Time `json:"time"`
	Tool string    `json:"tool"`
	// Summary is stored only if it names no path, since which paths are hidden depends on
	// the reader.
	Summary string `json:"summary,omitempty"`

	// Subject is the command's line, or what a restore took back.
	Subject string `json:"subject,omitempty"`
	// Doubt, if set, is why these changes may well be a person's.
	Doubt Doubt `json:"doubt,omitempty"`
	// Unattended says that no call was waiting for the command, and LongRunning
	// that it had run for longer than Options.ShortRun.
	Unattended  bool `json:"unattended,omitempty"`
	LongRunning bool `json:"longRunning,omitempty"`
	// Spans names the commands that ran while the changes were made, the
	// step's own first.
	Spans []string `json:"spans,omitempty"`
	// Exact means that each changed path is listed, so recovery must not look below the
	// directories among them.
	Exact bool `json:"exact,omitempty"`
	// Merged is set if the step stands for several.
	Merged *Merged `json:"merged,omitempty"`

	// Undid and UndidPartly are the steps that a restore took back.
	Undid       []int `json:"undid,omitempty"`
	UndidPartly []int `json:"undidPartly,omitempty"`
	// Undone says whether a later restore has taken this step back. Only List sets it.
	Undone Undone `json:"-"`
}

// mayIncludeOthers reports whether a person may well have edited files while
// the step was under way. Such edits cannot be told from the step's own.
func (s Step) mayIncludeOthers() bool { return s.Doubt != "" || s.Unattended || s.LongRunning }

// Warning is what to tell somebody who is choosing a step to undo, or "".
func (s Step) Warning() string {
	if !s.mayIncludeOthers() {
		return ""
	}
	return "may include edits that somebody else made while it ran"
}

// Doubt marks a step that no call was waiting for, and that may therefore include
// hours of a person's work. Its files are undone only if the step is named, or by
// force.
type Doubt string

// The reasons for doubt.
const (
	Background  Doubt = "in the background"
	Interrupted Doubt = "interrupted"
)

// stepWeight is what a step counts toward the next sweep, beside its contents.
const stepWeight = 128 << 10

func (s Step) encodeHead() []byte {
	head, _ := json.Marshal(s) // Strings and the present time always encode.
	return append(head, '\n')
}

// encodeStep writes a step into an empty file.
func encodeStep(file *os.File, step Step, changes iter.Seq[change]) error {
	n, err := file.Write(step.encodeHead())
	if err == nil {
		_, err = appendFrame(file, int64(n), changes)
	}
	return err
}

func decodeStep(data []byte) (step Step, changes []change, err error) {
	head, frame, _ := bytes.Cut(data, []byte("\n"))
	if json.Unmarshal(head, &step) != nil {
		return step, nil, errDamaged
	}
	changes, frame, err = decodeFrame(frame)
	// A later frame that is incomplete is ignored. Recovery finds its changes in txLock's
	// file.
	for more, rest, err := decodeFrame(frame); err == nil; more, rest, err = decodeFrame(rest) {
		changes = append(changes, more...)
	}
	return step, changes, err
}

func (s store) stepPath(id int) string { return s.join(stepsDir, strconv.Itoa(id)) }

func (s store) hasStep(id int) bool { return unix.Access(s.stepPath(id), unix.F_OK) == nil }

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

// heads lists the steps without their changes, oldest first. Of a damaged one it gives
// only the id.
func (s store) heads() (steps []Step, err error) {
	ids, err := s.ids()
	for _, id := range ids {
		if len(steps) == 0 || id > steps[len(steps)-1].LastID() {
			head, _ := s.readHead(id)
			steps = append(steps, head)
		}
	}
	return steps, err
}

// stepsFrom lists the step with the id first and those after it. If first is 0, it lists
// only the newest.
func (s store) stepsFrom(first int) ([]Step, error) {
	steps, err := s.heads()
	if err != nil {
		return nil, err
	}
	if len(steps) == 0 {
		return nil, fault.New(fault.NotFound, "there are no checkpoints").Next("A step that changes a file leaves one; there is nothing to undo yet.")
	}
	last := steps[len(steps)-1].ID
	first = cmp.Or(first, last)
	switch i := slices.IndexFunc(steps, func(s Step) bool { return s.ID <= first && first <= s.LastID() }); {
	case i < 0:
		return nil, fault.New(fault.NotFound, "there is no checkpoint %d", first).Next("Choose one of those that are kept, from %d to %d.", steps[0].ID, last)
	case steps[i].ID < first:
		return nil, steps[i].mergedFault("checkpoint "+strconv.Itoa(first)).Next("Give %d to include them all, or %d for the step after them.", steps[i].ID, steps[i].LastID()+1)
	default:
		return steps[i:], nil
	}
}

func idsOf(steps []Step) []int {
	ids := make([]int, len(steps))
	for i, step := range steps {
		ids[i] = step.ID
	}
	return ids
}

func newest(ids []int) int {
	if len(ids) == 0 {
		return 0
	}
	return ids[len(ids)-1]
}

// readStep reads a step, with its summary.
func (h *History) readStep(id int) (Step, []change, error) {
	step, changes, err := h.store.readChanges(id)
	if err == nil && step.Summary == "" {
		step.Summary, _ = h.summarize(step, changes)
	}
	return step, changes, err
}

// readChanges reads a step as it is stored.
func (s store) readChanges(id int) (Step, []change, error) {
	data, err := os.ReadFile(s.stepPath(id))
	if err != nil {
		return Step{}, nil, err
	}
	step, changes, err := decodeStep(data)
	if err != nil {
		return Step{}, nil, fault.New(Unusable, "checkpoint %d is damaged", id).Next("Only the steps after it can be undone.")
	}
	step.ID = id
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
