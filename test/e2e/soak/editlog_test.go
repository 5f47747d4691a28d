package soak_test

import (
	"os"
	"strings"
	"sync"
	"testing"
)

// editLog knows what should be in the file that all clients edit. Each edit
// adds a line of its own.
type editLog struct {
	mu           sync.Mutex
	acknowledged map[string]bool // false for an edit that was sent and not answered
}

const editLogFile, editLogEnd = "edits.txt", "END\n"

func (l *editLog) record(tag string, acknowledged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.acknowledged == nil {
		l.acknowledged = map[string]bool{}
	}
	l.acknowledged[tag] = acknowledged
}

func (l *editLog) check(t *testing.T, path string) {
	content, err := os.ReadFile(path)
	lines, whole := strings.CutSuffix(string(content), editLogEnd)
	if err != nil || !whole {
		t.Fatalf("the edit log is cut short: %v", err)
	}
	found := map[string]bool{}
	for tag := range strings.FieldsSeq(lines) {
		if _, sent := l.acknowledged[tag]; !sent || found[tag] {
			t.Fatalf("the edit log has %q more often than it was sent", tag)
		}
		found[tag] = true
	}
	kept, lost := 0, 0
	for tag, acknowledged := range l.acknowledged {
		if acknowledged && found[tag] {
			kept++
		} else if acknowledged {
			lost++
		}
	}
	t.Logf("%d acknowledged edits of one file are in it", kept)
	if lost > 0 || kept == 0 {
		t.Errorf("%d acknowledged edits are lost, and %d kept", lost, kept)
	}
}
