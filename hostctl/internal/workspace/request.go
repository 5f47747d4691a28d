package workspace

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/distribution/reference"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/internal/fault"
)

// DefaultImage is for a folder that has no devcontainer.json.
const DefaultImage = "buildpack-deps:bookworm"

// Request describes a workspace to make. Only Source and Progress are required.
type Request struct {
	Console
	// Source is a folder or a git URL.
	Source, Name, Branch string
	// Private asks for a clone that starts with the uncommitted changes of a local Source.
	// Without a Branch it gets a new one, so each such request makes another workspace.
	Private bool
	// InPlace asks that the workspace change the folder itself, and not a copy.
	InPlace bool
	// Config is the devcontainer.json, relative to the project's folder.
	Config, Image, Network string
	// FallbackImage takes the place of DefaultImage.
	FallbackImage          string
	Backend, Provider, IDE string
	Cluster                Cluster
	Resources              Resources
	// RequiredMemory is the least default limit, from the project's hostRequirements.
	RequiredMemory int64
	Agent          guest.Settings
	GitCredentials bool
	Access         Access
	NeverPull      bool
	// Confined is set for an MCP client, which may use no folder outside Allowed.
	Confined bool
	Allowed  []string
}

// Resources are the limits that a user asked for. Zero means that none was given.
type Resources struct {
	Memory int64
	CPUs   float64
}

// ImageOrDefault is the image for a project that has no devcontainer.json.
func (r Request) ImageOrDefault() string { return cmp.Or(r.Image, r.FallbackImage, DefaultImage) }

// check refuses values that cannot work, or that an outside tool could take for a flag.
func (r Request) check() error {
	if r.Name != "" {
		if err := CheckName(r.Name); err != nil {
			return err
		}
	}
	if r.Image != "" {
		if err := CheckImageName(r.Image); err != nil {
			return err
		}
	}
	if r.Config != "" && !filepath.IsLocal(r.Config) {
		return fault.New(fault.InvalidArgument, "the configuration %q is not inside the project", r.Config).
			Next("Give its path from the project's folder, such as .devcontainer/web/devcontainer.json.")
	}
	if r.Access.explicit() && (r.Network != "" || r.Access.Open) {
		return fault.New(fault.InvalidArgument, "--network cannot go with --allow, --allow-push or --credential, which cut the network").Next("Leave out one or the other.")
	}
	return cmp.Or(checkOptions(r.Network, r.Provider, r.IDE), r.Cluster.check(), r.Agent.Check())
}

// CheckImageName refuses what is neither an image's name nor its id.
func CheckImageName(name string) error {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return fault.New(fault.InvalidArgument, "%q is not an image name: %w", name, err).Next("Give one such as debian:bookworm.")
	}
	return nil
}

func checkOptions(values ...string) error {
	for _, value := range values {
		if value != "" && !validOption.MatchString(value) {
			return fault.New(fault.InvalidArgument, "%q is not the name of a network, a provider or an editor", value).
				Next("Use letters, digits, dots and dashes, not starting with a dash.")
		}
	}
	return nil
}

// parseSource returns the request's source, if its sender may use it.
func (r Request) parseSource() (clone.Source, error) {
	parse := clone.Parse
	if r.Private {
		parse = clone.ParsePrivate
	}
	source, err := parse(r.Source, r.Branch)
	if err != nil || !r.Confined || source.Folder == "" {
		return source, err
	}
	// A workspace mounts its folder, so a client may name only one that the user has allowed.
	if !slices.ContainsFunc(r.Allowed, func(allowed string) bool { return clone.IsWithin(source.Folder, allowed) }) {
		return source, fault.New(fault.Denied, "this server may not make a workspace from the folder %q", r.Source).
			Next("Give a git URL, or ask the user to start `hostctl serve` with --allow-source.")
	}
	if source.Origin != nil && !clone.SelfContained(source.Folder) {
		return source, fault.New(fault.Denied, "%q is not a repository that lies wholly in its own folder", r.Source).
			Next("Give the top of an ordinary clone, not a worktree or a submodule.")
	}
	return source, nil
}

func (w Workspace) isFrom(source clone.Source) bool {
	if source.Origin != nil {
		return w.origin != nil && w.origin.Equal(*source.Origin)
	}
	return SameFile(w.Folder, source.Folder)
}
