package devcontainer

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// mergedAsWritten is merged, with the host's variables named and not expanded.
// The CLI shows only their values. So each variable whose value is there gets
// its own name added to it, and a second reading tells use from chance.
func (c *CLI) mergedAsWritten(ctx context.Context, config *Config) (hujson.Value, error) {
	merged, err := c.merged(ctx, config, nil)
	if err != nil {
		return merged, err
	}
	var marked, restore []string
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); mentions(merged, value) && mayBeSecret(value) {
			reference := "${localEnv:" + name + "}"
			marked, restore = append(marked, variable+reference), append(restore, value+reference, reference)
		}
	}
	if marked == nil {
		return merged, nil
	}
	merged, err = c.merged(ctx, config, marked)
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

// mayBeSecret leaves out a few characters and a file's path, such as HOME, for
// which nearly every configuration would be read twice.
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
		Args: []string{"read-configuration", "--include-merged-configuration", "--id-label=bulkhead.kind=none", folderOnly},
		Env:  env, Stderr: &log,
	})
	if err != nil {
		return hujson.Value{}, err
	}
	answer, _ := hujson.Parse(stdout) // Without an answer there is no member.
	merged, ok := member(answer, "mergedConfiguration")
	if code != 0 || !ok {
		return merged, fault.New(program.Failed, "the devcontainer CLI could not resolve %s: %s", config.Path, complaint(&log)).
			Next("Check the image and the features that it names.")
	}
	return merged, nil
}

// complaint summarises the CLI's log without its stack traces.
func complaint(log *program.Tail) string {
	text, _ := log.Text()
	var kept program.Tail
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "    at ") {
			_, _ = io.WriteString(&kept, line) // A Tail takes everything.
		}
	}
	return kept.Summary()
}
