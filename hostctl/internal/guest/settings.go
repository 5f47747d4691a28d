package guest

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"bulkhead/agent/contract"
)

// Settings are what hostctl's user asked of the agent. They go on top of the
// feature's options. What is not given keeps the value that hostctl last gave it.
type Settings struct {
	// Root and User, if set, take the place of the workspace's own.
	Root, User string
	// Shell is nil where the user did not say.
	Shell *bool
	// MemoryBudget is in bytes, for a container whose limit we cannot set.
	MemoryBudget int64
	// Flags are further flags of `bulkhead serve`. An empty list, unlike nil,
	// takes back the earlier ones.
	Flags []string
}

// IsZero reports whether nothing was asked.
func (s Settings) IsZero() bool {
	return s.Root+s.User == "" && s.Shell == nil && s.MemoryBudget == 0 && s.Flags == nil
}

// Check refuses settings that the config file cannot hold.
func (s Settings) Check() error {
	_, err := s.applyTo(nil)
	return err
}

// hostctl's part of the config file follows the feature's options, because the
// last line of a name wins. Lines that a person has added after it stay.
const (
	sectionStart = "# hostctl rewrites the lines from here\n"
	sectionEnd   = "# to here.\n"
)

const rootName, userName = "BULKHEAD_ROOT", "BULKHEAD_USER"

func (s Settings) applyTo(config []byte) ([]byte, error) {
	base, rest, _ := strings.Cut(string(config), sectionStart)
	earlier, rest, _ := strings.Cut(rest, sectionEnd)
	var lines []contract.ConfigLine
	if s.Root != "" {
		lines = append(lines, contract.ConfigLine{Name: rootName, Value: s.Root})
	}
	if s.User != "" {
		lines = append(lines, contract.ConfigLine{Name: userName, Value: s.User})
	}
	if s.Shell != nil {
		lines = append(lines, contract.ConfigLine{Name: "BULKHEAD_SHELL", Value: strconv.FormatBool(*s.Shell)})
	}
	if s.MemoryBudget > 0 {
		lines = append(lines, contract.ConfigLine{Name: "BULKHEAD_MEMORY_BUDGET", Value: strconv.FormatInt(s.MemoryBudget, 10)})
	}
	if s.Flags != nil {
		flags := strings.TrimSpace(flagsIn(base) + " " + contract.ShellLine(s.Flags))
		lines = append(lines, contract.ConfigLine{Name: contract.ConfigFlagsName, Value: flags})
	}
	for line := range strings.Lines(earlier) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if ok && !slices.ContainsFunc(lines, func(given contract.ConfigLine) bool { return given.Name == name }) {
			lines = append(lines, contract.ConfigLine{Name: name, Value: value})
		}
	}
	// In a fixed order, settings that have not changed give the same file.
	slices.SortFunc(lines, func(a, b contract.ConfigLine) int { return strings.Compare(a.Name, b.Name) })
	own, err := contract.FormatConfig(lines)
	if err != nil {
		return nil, err
	}
	_, own, _ = bytes.Cut(own, []byte("\n")) // The base already states the version.
	return []byte(strings.TrimSuffix(base, "\n") + "\n" + sectionStart + string(own) + sectionEnd + rest), nil
}

func flagsIn(config string) string {
	var flags string
	for line := range strings.Lines(config) {
		if value, ok := strings.CutPrefix(line, contract.ConfigFlagsName+"="); ok {
			flags = strings.TrimSpace(value)
		}
	}
	return flags
}
