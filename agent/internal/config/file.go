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
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
)

// setFile reads the config file, whose format package contract describes.
func (l layers) setFile(path string, options []Option) error {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return fault.New(fault.InvalidSetting, "cannot read the config file: %w", err).Next("Make it a text file with mode 0644.")
	}

	var flags given
	for i, line := range strings.Split(string(content), "\n") {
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
			flags = given{value, where}
		case known < 0:
			return fault.New(fault.InvalidSetting, "%q is not a setting%s", name, where).Next("Use a flag's name from `bulkhead serve --help`, as BULKHEAD_MAX_REPLY is for --max-reply.")
		default:
			l.setText(options[known], value, name+where)
		}
	}
	if flags.text == "" {
		return nil
	}
	return l.setFlagLine(flags)
}

func (l layers) setFlagLine(line given) error {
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
