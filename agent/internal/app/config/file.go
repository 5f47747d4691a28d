package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// setFile reads the config file, whose format package contract describes.
func (l rawSettings) setFile(path string, options []Option) error {
	lines, err := readLines(path)
	if err != nil {
		return err
	}
	var flags rawValue
	for i, line := range lines {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		where := fmt.Sprintf(" (%s, line %d)", path, i+1)
		name, value, isSetting := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		known := slices.IndexFunc(options, func(o Option) bool { return o.Variable == name })
		switch {
		case !isSetting:
			return fault.New(fault.InvalidSetting, "a line has no equals sign%s", where).Next("Write it as NAME=value, or start it with #.")
		case name == contract.ConfigVersionName:
			if value != contract.ConfigVersion {
				return fault.New(fault.InvalidSetting, "the config file has format %q, and this agent reads format %s%s", value, contract.ConfigVersion, where).
					Next("Install the agent that wrote it, or rebuild the container.")
			}
		case name == contract.ConfigFlagsName:
			flags = rawValue{value, where}
		case known < 0:
			return fault.New(fault.InvalidSetting, "%q is not a setting%s", name, where).Next("Use a flag's name from `bulkhead serve --help`, as BULKHEAD_MAX_REPLY is for --max-reply.")
		case isQuoted(value):
			return fault.New(fault.InvalidSetting, "the value of %s is in quotes%s", name, where).Next("Remove them: a value is the rest of its line.")
		case options[known].Arg == "GLOB" && (strings.Contains(value, " #") || strings.Contains(value, "\t#")):
			// With the comment in it, the value would be a valid glob that hides or protects
			// nothing.
			return fault.New(fault.InvalidSetting, "a comment follows the value of %s%s", name, where).Next(`Give it a line of its own, or write \# for a # in a name.`)
		default:
			l.setText(options[known], value, name+where)
		}
	}
	if flags.text == "" {
		return nil
	}
	return l.setFlagLine(flags)
}

// readLines returns the lines of a file. A file that does not exist is treated as empty.
func readLines(path string) ([]string, error) {
	raw, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.InvalidSetting, "cannot read the config file: %w", err).Next("Make it a text file with mode 0644.")
	}
	content := text.Decode(raw)
	if strings.Contains(content, "\x00") {
		return nil, fault.New(fault.InvalidSetting, "the config file %s is binary, or UTF-16 without a byte order mark", path).Next("Save it as UTF-8.")
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n"), nil
}

func isQuoted(value string) bool {
	return len(value) > 1 && (value[0] == '"' || value[0] == '\'') && value[len(value)-1] == value[0]
}

func (l rawSettings) setFlagLine(line rawValue) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	AddFlags(flags)
	words, err := shellquote.Split(line.text)
	if err == nil {
		err = flags.Parse(words)
	}
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	if err != nil {
		return fault.New(fault.InvalidSetting, "%s%s: %w", contract.ConfigFlagsName, line.origin, err).Next("Give only flags that `bulkhead serve --help` lists, quoted as for a shell.")
	}
	l.setFlags(flags, line.origin)
	return nil
}

// CheckEstablished refuses a config file that lacks the settings which hostctl keeps for the
// workspace, as it does in a container that has just replaced another. mark is contract.SettingsMark.
func CheckEstablished(path, mark string) error {
	if _, err := os.Lstat(mark); err != nil {
		return nil //nolint:nilerr // Everyone can see a mark that hostctl has made.
	}
	lines, err := readLines(path)
	if err != nil || slices.Contains(lines, strings.TrimSpace(contract.ConfigSectionEnd)) {
		return err
	}
	return fault.New(fault.InvalidSetting, "hostctl keeps this workspace's settings, and has not applied them to this container").
		Next("Run `hostctl start` on the host, or have root remove %s to do without them.", mark)
}
