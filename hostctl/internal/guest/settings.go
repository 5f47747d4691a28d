package guest

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"bulkhead/internal/contract"
)

// Settings are the agent's settings from hostctl's command line. They override the feature's
// options. A setting that is not given keeps the value that hostctl last gave it.
type Settings struct {
	// Root and User, if set, take the place of the workspace's own.
	Root, User string
	// Shell and Strict are nil where the earlier setting stays.
	Shell, Strict *bool
	// MemoryBudget is in bytes, for a container whose limit we cannot set.
	MemoryBudget int64
	// ProxyFor is the name of a workspace that has an allowlist.
	ProxyFor string
	// Flags are further flags of `bulkhead serve`. Nil keeps the earlier flags, and an empty list clears them.
	Flags []string
}

// IsZero reports whether no setting is given.
func (s Settings) IsZero() bool {
	return s.Root+s.User+s.ProxyFor == "" && s.Shell == nil && s.Strict == nil && s.MemoryBudget == 0 && s.Flags == nil
}

// Check refuses settings that the config file cannot hold.
func (s Settings) Check() error {
	_, err := s.applyTo(nil)
	return err
}

// These lines enclose hostctl's section of the config file. It comes after the feature's
// options, because a later line overrides an earlier one. Lines that a person has added after
// the section are kept.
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
	if s.Strict != nil {
		lines = append(lines, contract.ConfigLine{Name: "BULKHEAD_STRICT", Value: strconv.FormatBool(*s.Strict)})
	}
	if s.MemoryBudget > 0 {
		lines = append(lines, contract.ConfigLine{Name: "BULKHEAD_MEMORY_BUDGET", Value: strconv.FormatInt(s.MemoryBudget, 10)})
	}
	if s.ProxyFor != "" {
		lines = append(lines, contract.ConfigLine{Name: "BULKHEAD_PROXY_FOR", Value: s.ProxyFor})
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
	// The lines are sorted so that the same settings always give the same file.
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
