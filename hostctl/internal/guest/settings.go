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
	_, err := s.over(nil).applyTo(nil)
	return err
}

const rootName, userName = "BULKHEAD_ROOT", "BULKHEAD_USER"

// section holds all the settings that hostctl has given a workspace, as lines of the config file.
type section []contract.ConfigLine

// over returns the earlier section with these settings in it.
func (s Settings) over(earlier section) section {
	var lines section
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
		lines = append(lines, contract.ConfigLine{Name: contract.ConfigFlagsName, Value: contract.ShellLine(s.Flags)})
	}
	for _, line := range earlier {
		if lines.index(line.Name) < 0 {
			lines = append(lines, line)
		}
	}
	// The lines are sorted so that the same settings always give the same file.
	slices.SortFunc(lines, func(a, b contract.ConfigLine) int { return strings.Compare(a.Name, b.Name) })
	return lines
}

func (s section) index(name string) int {
	return slices.IndexFunc(s, func(line contract.ConfigLine) bool { return line.Name == name })
}

// applyTo puts the section into a config file, in place of the one that it has. The section's flags
// follow the feature's, and lines that a person has added after the section are kept.
func (s section) applyTo(config []byte) ([]byte, error) {
	if len(s) == 0 {
		return config, nil
	}
	base, _, rest := splitConfig(config)
	s = slices.Clone(s)
	if i := s.index(contract.ConfigFlagsName); i >= 0 {
		s[i].Value = strings.TrimSpace(flagsIn(base) + " " + s[i].Value)
	}
	own, err := contract.FormatConfig(s)
	if err != nil {
		return nil, err
	}
	_, own, _ = bytes.Cut(own, []byte("\n")) // The base already states the version.
	return []byte(strings.TrimSuffix(base, "\n") + "\n" + contract.ConfigSectionStart + string(own) + contract.ConfigSectionEnd + rest), nil
}

// sectionIn returns the section that applyTo has put into a config file.
func sectionIn(config []byte) section {
	base, own, _ := splitConfig(config)
	s := parseLines(own)
	if i := s.index(contract.ConfigFlagsName); i >= 0 {
		if flags, ok := strings.CutPrefix(s[i].Value+" ", flagsIn(base)+" "); ok {
			s[i].Value = strings.TrimSpace(flags)
		}
	}
	return s
}

// splitConfig returns the text before hostctl's section, in it and after it.
func splitConfig(config []byte) (base, own, rest string) {
	base, rest, _ = strings.Cut(string(config), contract.ConfigSectionStart)
	own, rest, _ = strings.Cut(rest, contract.ConfigSectionEnd)
	return base, own, rest
}

func parseLines(text string) (lines section) {
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			lines = append(lines, contract.ConfigLine{Name: name, Value: value})
		}
	}
	return lines
}

func flagsIn(config string) (flags string) {
	for _, line := range parseLines(config) {
		if line.Name == contract.ConfigFlagsName {
			flags = strings.TrimSpace(line.Value)
		}
	}
	return flags
}
