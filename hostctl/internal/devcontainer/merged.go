package devcontainer

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// mergedAsWritten is like merged, but shows ${localEnv:NAME} wherever a host variable was
// used. The CLI prints only the values, and a value can appear by coincidence. So the CLI runs
// a second time, with a tag appended to each variable whose value appeared. The tag shows only
// where the variable was really used.
func (c *CLI) mergedAsWritten(ctx context.Context, config *Config) (hujson.Value, error) {
	merged, err := c.merged(ctx, config, nil)
	if err != nil {
		return merged, err
	}
	var tagged, restore []string
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); mentions(merged, value) && mayBeSecret(value) {
			reference := "${localEnv:" + name + "}"
			tagged, restore = append(tagged, variable+reference), append(restore, value+reference, reference)
		}
	}
	if tagged == nil {
		return merged, nil
	}
	merged, err = c.merged(ctx, config, tagged)
	asWritten := strings.NewReplacer(restore...)
	for value := range merged.All() {
		if text := textOf(*value); text != "" {
			value.Value = hujson.String(asWritten.Replace(text))
		}
	}
	return merged, err
}

func mentions(root hujson.Value, text string) bool {
	for value := range root.All() {
		if strings.Contains(textOf(*value), text) {
			return true
		}
	}
	return false
}

// mayBeSecret is false for a very short value, and for an existing path such as HOME. Those
// appear in nearly every configuration, and would always cause the second run.
func mayBeSecret(value string) bool {
	const shortest = 6
	if filepath.IsAbs(value) {
		_, err := os.Stat(value)
		return err != nil
	}
	return len(value) >= shortest
}

// merged returns the configuration with what its features and image add.
// Its variables are expanded, with env on top of the host's.
func (c *CLI) merged(ctx context.Context, config *Config, env []string) (hujson.Value, error) {
	var log program.Tail
	// Given a label that no container has, the CLI reads the image and the
	// features. Otherwise it would describe the container that is there.
	stdout, code, err := c.run(ctx, config, program.Call{
		Args: []string{"read-configuration", "--include-merged-configuration", "--id-label=bulkhead.kind=none", folderOnlyFlag},
		Env:  env, Stderr: &log,
	})
	if err != nil {
		return hujson.Value{}, err
	}
	answer, _ := hujson.Parse(stdout) // If the output is not JSON, the next line finds no member.
	merged, ok := member(answer, "mergedConfiguration")
	if code != 0 || !ok {
		return merged, fault.New(program.Failed, "the devcontainer CLI could not resolve %s: %s", config.Path, summarizeLog(&log)).
			Next("Check the image and the features that it names.")
	}
	return merged, nil
}

// summarizeLog summarises the CLI's log without its stack traces.
func summarizeLog(log *program.Tail) string {
	text, _ := log.Text()
	var kept program.Tail
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "    at ") {
			_, _ = io.WriteString(&kept, line) // Writing to a Tail cannot fail.
		}
	}
	return kept.Summary()
}
