package workspace

import (
	"cmp"
	"path/filepath"
	"slices"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
)

// DefaultImage is for a folder that has no devcontainer.json.
const DefaultImage = "buildpack-deps:bookworm"

// Request describes a workspace to make. Only Source and Progress are needed.
type Request struct {
	Console
	// Source is a folder or a git URL.
	Source, Name, Branch string
	// Config is the devcontainer.json, relative to the project's folder.
	Config, Image, Network string
	// FallbackImage takes the place of DefaultImage.
	FallbackImage  string
	Backend        Backend
	Provider, IDE  string
	Resources      docker.Resources
	Agent          guest.Settings
	GitCredentials bool
	NeverPull      bool
	// Confined is set for a client, which may use no folder outside Allowed.
	Confined bool
	Allowed  []string

	// requiredMemory is the hostRequirements.memory of the project's devcontainer.json.
	requiredMemory int64
}

// check refuses what could be taken for a flag or cannot work, before anything is made.
func (r Request) check() (clone.Source, error) {
	if r.Name != "" {
		if err := checkName(r.Name); err != nil {
			return clone.Source{}, err
		}
	}
	if r.Image != "" {
		if err := docker.CheckImageName(r.Image); err != nil {
			return clone.Source{}, err
		}
	}
	if err := checkOptions(r.Network, r.Provider, r.IDE); err != nil {
		return clone.Source{}, err
	}
	if err := r.Agent.Check(); err != nil {
		return clone.Source{}, err
	}
	switch {
	case r.Backend != "" && r.Backend != Docker && r.Backend != DevPod:
		return clone.Source{}, fault.New(fault.InvalidArgument, "%q is not a backend", r.Backend).Next("Use docker or devpod.")
	case r.Backend == Docker && r.Provider != "":
		return clone.Source{}, fault.New(fault.InvalidArgument, "a provider belongs to DevPod").Next("Leave out --backend docker, or the provider.")
	case r.Config != "" && !filepath.IsLocal(r.Config):
		return clone.Source{}, fault.New(fault.InvalidArgument, "the configuration %q is not inside the project", r.Config).
			Next("Give its path from the project's folder, such as .devcontainer/web/devcontainer.json.")
	}
	source, err := clone.Parse(r.Source, r.Branch)
	if err == nil && !r.mayUse(source.Folder) {
		err = fault.New(fault.Denied, "this server may not make a workspace from the folder %q", r.Source).
			Next("Give a git URL, or ask the user to start `hostctl serve` with --allow-source.")
	}
	if err == nil && r.Confined && source.Origin != nil && source.Folder != "" && !clone.SelfContained(source.Folder) {
		err = fault.New(fault.Denied, "%q is not a repository that lies wholly in its own folder", r.Source).
			Next("Give the top of an ordinary clone, not a worktree or a submodule.")
	}
	return source, err
}

func checkOptions(values ...string) error {
	for _, value := range values {
		if value != "" && !plainOption.MatchString(value) {
			return fault.New(fault.InvalidArgument, "%q is not the name of a network, a provider or an editor", value).
				Next("Use letters, digits, dots and dashes, not starting with a dash.")
		}
	}
	return nil
}

func (r Request) mayUse(folder string) bool {
	return !r.Confined || folder == "" || slices.ContainsFunc(r.Allowed, func(allowed string) bool { return isWithin(folder, allowed) })
}

// baseName is the name that a source gets if no other workspace has it.
func baseName(source clone.Source) string {
	if source.Origin != nil {
		return slug(source.Origin.Project() + "-" + source.Origin.Branch)
	}
	return slug(filepath.Base(source.Folder))
}

func (w Workspace) isFrom(source clone.Source) bool {
	if source.Origin != nil {
		return w.origin != nil && w.origin.Is(*source.Origin)
	}
	return sameFolder(w.Folder, source.Folder)
}

func (r Request) image() string { return cmp.Or(r.Image, r.FallbackImage, DefaultImage) }
