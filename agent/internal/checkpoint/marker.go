package checkpoint

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// phase is how far a command has come. Where several commands could own a
// change, the one in the latest phase does.
type phase byte

const (
	starting   phase = '0' + iota // it waits for its first scan, and owns nothing
	detached                      // it runs, and its call has returned
	attended                      // it runs, and its call waits for it
	ended                         // it waits for its last scan
	endedAlone                    // the same, after long in the background
)

// marker tells every agent of a command whose changes are yet to be recorded.
// Its file holds the phase, as one byte that is overwritten, and then JSON. The
// command's agent keeps the file locked.
type marker struct {
	Tool    string    `json:"tool"`
	Subject string    `json:"subject"`
	Began   time.Time `json:"began"`

	name  string
	phase phase
	// abandoned says that the agent died, or could not make the last scan.
	abandoned bool
}

func (m marker) started() bool { return m.phase > starting }

// overdue reports whether the command has changes to record and will make no more.
func (m marker) overdue() bool { return m.phase >= ended || m.abandoned && m.started() }

// mark creates a marker, with the ledger held so that none is seen unlocked.
func (s store) mark(m marker) (*os.File, error) {
	file, err := os.CreateTemp(s.join(markersDir), "")
	if err != nil {
		return nil, err
	}
	body, _ := json.Marshal(m) // Strings and the present time always encode.
	if err = tryLock(file); err == nil {
		_, err = file.Write(append([]byte{byte(starting)}, body...))
	}
	if err != nil {
		unmark(file)
		return nil, err
	}
	return file, nil
}

func unmark(file *os.File) {
	_ = os.Remove(file.Name()) // Failing that, it is found abandoned.
	unlock(file)
}

func markerName(file *os.File) string { return filepath.Base(file.Name()) }

// markers needs the ledger.
func (s store) markers() (all []marker, err error) {
	entries, err := os.ReadDir(s.join(markersDir))
	for _, entry := range entries {
		file, err := os.Open(s.join(markersDir, entry.Name()))
		if err != nil {
			continue // Its command has just been recorded.
		}
		m := marker{name: entry.Name(), phase: starting, abandoned: tryLock(file) == nil}
		if body, _ := io.ReadAll(file); len(body) > 0 && json.Unmarshal(body[1:], &m) == nil {
			m.phase = phase(body[0])
		}
		unlock(file)
		all = append(all, m)
	}
	return all, err
}

// stepOf chooses the command that owns what has changed since the last look:
// one that has ended, else one that is waited for, else a job; and of equals,
// the newest. It reports false if none has started.
func stepOf(markers []marker) (Step, bool) {
	markers = slices.DeleteFunc(slices.Clone(markers), func(m marker) bool { return !m.started() })
	if len(markers) == 0 {
		return Step{}, false
	}
	rank := func(m marker) phase {
		if m.abandoned {
			return endedAlone + 1
		}
		return m.phase
	}
	slices.SortFunc(markers, func(a, b marker) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), b.Began.Compare(a.Began))
	})
	owner := markers[0]
	step := Step{Tool: owner.Tool, Subject: owner.Subject}
	if owner.abandoned {
		step.Doubt = Interrupted
	} else if owner.phase == detached || owner.phase == endedAlone {
		step.Doubt = Background
	}
	for _, m := range markers {
		step.Spans = append(step.Spans, m.name)
	}
	return step, true
}
