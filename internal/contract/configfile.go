package contract

import (
	"strings"

	"bulkhead/internal/fault"
)

// The config file is lines of NAME=value, with the names of the agent's
// environment variables. A value is the rest of its line, with no quoting, and
// a line that starts with # is a comment. Two names exist only in the file.
const (
	// ConfigVersionName states the file's format, which is ConfigVersion.
	ConfigVersionName = "BULKHEAD_CONFIG_VERSION"
	// ConfigFlagsName holds further flags of `serve`, quoted as for a shell.
	ConfigFlagsName = "BULKHEAD_FLAGS"

	ConfigVersion = "1"
)

// These lines enclose hostctl's section of the config file. It comes after the feature's
// options, because a later line overrides an earlier one.
const (
	ConfigSectionStart = "# hostctl rewrites the lines from here\n"
	ConfigSectionEnd   = "# to here.\n"
)

// SettingsMark is the file with which hostctl says that it keeps settings for a workspace. It is on
// the volume, so it outlasts the container. While it exists, no agent starts without hostctl's section.
const SettingsMark = StateVolume + "/hostctl-keeps-settings"

// ConfigLine is one setting in the config file.
type ConfigLine struct{ Name, Value string }

// FormatConfig renders a config file. It refuses a value that would spill onto
// a second line, where it would be read as another setting.
func FormatConfig(lines []ConfigLine) ([]byte, error) {
	file := []byte(ConfigVersionName + "=" + ConfigVersion + "\n")
	for _, line := range lines {
		if strings.ContainsAny(line.Value, "\r\n\x00") {
			return nil, fault.New(fault.InvalidSetting, "the value %q for %s holds a line break or NUL", line.Value, line.Name).
				Next("Use a value that fits on one line.")
		}
		file = append(file, line.Name+"="+line.Value+"\n"...)
	}
	return file, nil
}
