package devpod

import (
	"cmp"
	"context"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bulkhead/internal/fault"
)

// DockerProvider is DevPod's built-in provider for a Docker engine.
const DockerProvider = "docker"

// Provider is an installed provider. Its options' values may be secrets, so only
// those in Kubernetes are read.
type Provider struct {
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Default     bool     `json:"default"`
	Options     []string `json:"options"`

	Kubernetes KubernetesOptions `json:"-"`
}

// Providers lists the installed providers by name.
func (c *CLI) Providers(ctx context.Context) ([]Provider, error) {
	listed, err := query[map[string]struct {
		Default bool
		State   struct{ Options KubernetesOptions }
		Config  struct {
			Version, Description string
			Options              map[string]struct{}
		}
	}](ctx, c, "provider", "list")
	providers := []Provider{}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		entry := listed[name]
		providers = append(providers, Provider{
			Name: name, Version: entry.Config.Version, Description: entry.Config.Description, Default: entry.Default,
			Options: append([]string{}, slices.Sorted(maps.Keys(entry.Config.Options))...), Kubernetes: entry.State.Options,
		})
	}
	return providers, err
}

// Options are the values of a provider's options, by name.
type Options map[string]string

var optionName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// AddProvider installs a provider from any source that DevPod takes, and makes
// it the default. Values of options are masked in all that it prints.
func (c *CLI) AddProvider(ctx context.Context, source string, options Options, progress io.Writer) error {
	if source == "" || source[0] == '-' {
		return fault.New(fault.InvalidArgument, "%q is not a provider", source).Next("Give a name such as docker or kubernetes.")
	}
	args, log := []string{"provider", "add", source}, &logCollector{progress: progress}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !optionName.MatchString(name) {
			return fault.New(fault.InvalidArgument, "an option's name may hold only letters, digits and underscores").
				Next("Give options as NAME=value.")
		}
		args = append(args, "--option="+name+"="+options[name])
		// The log is masked a line at a time.
		log.secrets = append(log.secrets, strings.FieldsFunc(options[name], func(r rune) bool { return r == '\n' || r == '\r' })...)
	}
	// Longer secrets are masked first. If one contains another, the rest of it would otherwise show.
	slices.SortFunc(log.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return log.run(ctx, c.call(c.Limits.Build, args...))
}

// UseProvider makes an installed provider the default.
func (c *CLI) UseProvider(ctx context.Context, name string) error {
	return c.runWithProgress(ctx, io.Discard, "provider", "use", name)
}

// hostOption matches the options that choose a program, its flags or its config file.
var hostOption = regexp.MustCompile(`(?i)PATH|FLAGS|COMMAND|SCRIPT|CONFIG|TEMPLATE|DOCKER_HOST`)

// CheckForClient refuses a provider that only a person should add. A provider
// runs commands on the host, so a client may name only DevPod's own, and may
// not tell it which programs to run.
func CheckForClient(name string, options Options) error {
	own := []string{"aws", "azure", "civo", "digitalocean", "docker", "gcloud", "kubernetes", "ssh"}
	if !slices.Contains(own, name) {
		return fault.New(fault.Denied, "%q is not one of DevPod's own providers (%s)", name, strings.Join(own, ", ")).
			Next("Ask the user to run `hostctl provider add` in a terminal.")
	}
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if hostOption.MatchString(option) || strings.HasPrefix(options[option], "-") {
			return fault.New(fault.Denied, "the option %s could choose what runs on the host", option).
				Next("Leave it out, or ask the user to run `hostctl provider add` in a terminal.")
		}
	}
	return nil
}
