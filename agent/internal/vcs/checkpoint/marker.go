package checkpoint

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"bulkhead/agent/internal/fs/lockfile"
)

// phase is how far a command has come. The values are stored. Where several
// commands could own a change, the one in the latest phase does.
type phase byte

const (
	starting            phase = '0' + iota // It waits for its first scan, and owns nothing.
	background                             // It runs, and no call waits for it.
	foreground                             // It runs, and its call waits for it.
	ended                                  // It waits for the scan that its reply describes.
	endedLongBackground                    // The same, after longer than Options.ShortRun in the background.
	endedBackground                        // The same, after a short time in the background.
)

// marker tells every agent of a command whose changes are yet to be recorded. It
// is a lock file that holds the phase, as one byte, and then JSON.
type marker struct {
	Tool    string    `json:"tool"`
	Subject string    `json:"subject"`
	Began   time.Time `json:"began"`

	// file is stale if the agent died or could not make the last scan.
	file  lockfile.Entry
	phase phase
	// stillRunning means that the agent died and processes have outlived it.
	stillRunning bool
}

func (m marker) started() bool { return m.phase > starting }

// overdue reports whether the command has changes that its own agent may never record.
func (m marker) overdue() bool { return m.phase >= ended || m.file.Stale && m.started() }

// rank orders the commands that could own a change.
func (m marker) rank() phase {
	switch {
	case m.stillRunning:
		return background
	case m.file.Stale:
		return endedBackground + 1
	}
	return m.phase
}

func (s store) createMarker(m marker) (*lockfile.File, error) {
	body, _ := json.Marshal(m) // Strings and the present time always encode.
	return lockfile.Create(s.join(markersDir, rand.Text()[:10]), append([]byte{byte(starting)}, body...))
}

// setPhase overwrites one byte, which needs no room on the disk and is never
// seen in part.
func setPhase(m *lockfile.File, next phase) error {
	return writeInPlace(m.Path(), fillWith([]byte{byte(next)}))
}

// markers lists the commands of every agent. It needs txLock.
func (h *History) markers() (all []marker, err error) {
	files, err := lockfile.List(h.store.join(markersDir))
	anyAbandoned := sync.OnceValue(h.options.AnyAbandoned)
	for _, file := range files {
		m := marker{file: file, phase: starting}
		if len(file.Content) > 0 && json.Unmarshal(file.Content[1:], &m) == nil {
			m.phase = phase(file.Content[0])
		}
		m.stillRunning = file.Stale && m.started() && anyAbandoned()
		all = append(all, m)
	}
	return all, err
}

// stepOf chooses the command that owns what has changed since the last scan. One
// that has ended comes first, then one that a call waits for, then a job. Among
// equals it takes the newest. It reports false if no command has started.
func (h *History) stepOf(markers []marker) (Step, bool) {
	markers = slices.DeleteFunc(slices.Clone(markers), func(m marker) bool { return !m.started() })
	if len(markers) == 0 {
		return Step{}, false
	}
	slices.SortFunc(markers, func(a, b marker) int {
		return cmp.Or(cmp.Compare(b.rank(), a.rank()), b.Began.Compare(a.Began))
	})
	owner := markers[0]
	step := Step{
		Tool: owner.Tool, Subject: owner.Subject,
		Unattended:  owner.phase != foreground && owner.phase != ended,
		LongRunning: time.Since(owner.Began) >= h.options.ShortRun,
	}
	if owner.file.Stale {
		step.Doubt, step.Unattended = Interrupted, true
	} else if owner.phase == background || owner.phase == endedLongBackground {
		step.Doubt = Background
	}
	for _, m := range markers {
		step.Spans = append(step.Spans, m.file.Name)
	}
	return step, true
}
