package memguard

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
)

// maxNeeds is how many command lines are remembered.
const maxNeeds = 512

// Needs is a directory that keeps what the guard has learned of each command line that it has
// paused or stopped. A file is named by the hash of its line, which may hold a secret. With an
// empty Needs nothing is kept.
type Needs string

// knowledge is the content of one file.
type knowledge struct {
	policy.Need
	Estimates []policy.Estimate `json:"estimates,omitempty"`
}

func (n Needs) path(line string) string {
	sum := sha256.Sum256([]byte(line))
	return filepath.Join(string(n), hex.EncodeToString(sum[:16]))
}

// load returns nothing for a file that is missing or damaged.
func (n Needs) load(line string) (known knowledge) {
	if n == "" {
		return known
	}
	if content, err := os.ReadFile(n.path(line)); err != nil || json.Unmarshal(content, &known) != nil {
		return knowledge{}
	}
	return known
}

func (n Needs) save(line string, known knowledge) error {
	content, _ := json.Marshal(known) // Numbers and strings always encode.
	if err := os.MkdirAll(string(n), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(n.path(line), content, 0o600); err != nil {
		return err
	}
	if entries, _ := os.ReadDir(string(n)); len(entries) > maxNeeds {
		oldest := slices.MinFunc(entries, func(a, b os.DirEntry) int { return modified(a).Compare(modified(b)) })
		_ = os.Remove(filepath.Join(string(n), oldest.Name())) // Another guard may have removed it.
	}
	return nil
}

func modified(entry os.DirEntry) time.Time {
	info, err := entry.Info()
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
