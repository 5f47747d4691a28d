package loginenv

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"
)

// savedVersion is the version of the saved file's format.
const savedVersion = 1

// saved is the content of the file that Save writes.
type saved struct {
	Version int `json:"version"`
	// Host is the container's host name. The file outlives a rebuild, and the variables must not.
	Host string   `json:"host"`
	Env  []string `json:"env"`
}

// Save stores variables, as KEY=value, for the profile to start from. With
// replace it drops those stored before. It leaves out those that describe the
// caller and not the container, since the agent may run as another user.
func Save(file string, vars []string, replace bool) error {
	vars = slices.DeleteFunc(slices.Clone(vars), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return describesShell(key) || slices.Contains([]string{"HOME", "USER", "LOGNAME", "TERM", "BULKHEAD_TOKEN"}, key)
	})
	before := loadSaved(file)
	if !replace {
		vars = Overlay(before, vars...)
	}
	if slices.Equal(vars, before) { // writing would make the profile run again
		return nil
	}
	host, _ := os.Hostname()
	content, _ := json.Marshal(saved{savedVersion, host, vars}) // Strings always encode.
	return atomicwriter.WriteFile(file, content, 0o600)
}

// loadSaved returns nothing if the file is missing or unusable. The next attach writes it anew.
func loadSaved(file string) []string {
	var content saved
	text, err := os.ReadFile(file)
	if host, _ := os.Hostname(); err != nil || json.Unmarshal(text, &content) != nil || content.Version != savedVersion || content.Host != host {
		return nil
	}
	return content.Env
}
