package devpod

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"bulkhead/hostctl/internal/program"
)

// ContainerLabel holds a Record's UID on the workspace's container.
const ContainerLabel = "dev.containers.id"

// Record is what DevPod keeps about a workspace. It leaves out those of the provider's
// options that may be secrets.
type Record struct {
	ID, UID, Context string
	Provider         struct {
		Name    string
		Options KubernetesOptions
	}
	IDE    struct{ Name string }
	Source struct{ LocalFolder, GitRepository, GitBranch, GitSubDir, Image string }
	// DevContainerPath is relative to the workspace's folder, or empty for the default.
	DevContainerPath  string
	DevContainerImage string
}

// List returns the workspaces of the current context.
func (c *CLI) List(ctx context.Context) ([]Record, error) {
	return query[[]Record](ctx, c, "list")
}

// State is a workspace's state as DevPod reports it.
type State string

// The states. NotFound is a workspace whose container or machine has gone.
const (
	Running  State = "Running"
	Stopped  State = "Stopped"
	Busy     State = "Busy"
	NotFound State = "NotFound"
)

// State asks a workspace's provider for its state.
func (c *CLI) State(ctx context.Context, id string) (State, error) {
	status, err := query[struct{ State State }](ctx, c, "status", id)
	return status.State, err
}

// MachineState returns the state of the machine that a workspace runs on, and ignores its container.
func (c *CLI) MachineState(ctx context.Context, id string) (State, error) {
	status, err := query[struct{ State State }](ctx, c, "status", id, "--container-status=false")
	return status.State, err
}

// CreateOptions describes a new workspace.
type CreateOptions struct {
	ID string
	// Folder is absolute, so it cannot be taken for a flag or a URL.
	Folder string
	// Config is the devcontainer.json relative to Folder, if there is one.
	Config        string
	Image         string
	Provider, IDE string
	Kubernetes    KubernetesOptions
}

func ideFlags(ide string) []string {
	// With an editor, DevPod must write ~/.ssh/config, because the editor connects through that.
	if ide != "" && ide != "none" {
		return []string{"--ide=" + ide, "--open-ide=false"}
	}
	return []string{"--ide=none", "--open-ide=false", "--configure-ssh=false"}
}

// Create makes a workspace and starts it.
func (c *CLI) Create(ctx context.Context, options CreateOptions, progress io.Writer) error {
	args := slices.Concat([]string{"up", options.Folder, "--id=" + options.ID}, ideFlags(options.IDE), options.Kubernetes.flags())
	if options.Provider != "" {
		args = append(args, "--provider="+options.Provider)
	}
	switch {
	case options.Config == "":
		args = append(args, "--fallback-image="+options.Image)
	case options.Image != "":
		args = append(args, "--devcontainer-image="+options.Image)
		fallthrough
	default:
		args = append(args, "--devcontainer-path="+filepath.ToSlash(options.Config))
	}
	return c.runWithProgress(ctx, progress, args...)
}

// Start starts an existing workspace. DevPod has only `up`, which creates a workspace if it
// does not know the name, so this takes a Record.
func (c *CLI) Start(ctx context.Context, record Record, ide string, options KubernetesOptions, progress io.Writer) error {
	// Without --id, DevPod would prefer a folder of that name in the working directory.
	args := []string{"up", record.ID, "--id=" + record.ID}
	return c.runWithProgress(ctx, progress, slices.Concat(args, ideFlags(cmp.Or(ide, record.IDE.Name)), options.flags())...)
}

// Stop stops a workspace. It fails if the workspace has a machine that is not running.
func (c *CLI) Stop(ctx context.Context, id string, progress io.Writer) error {
	return c.runWithProgress(ctx, progress, "stop", id)
}

// Delete removes a workspace, if there is one, and whatever work is in it.
// With force, DevPod forgets it even if its provider cannot be reached.
func (c *CLI) Delete(ctx context.Context, id string, force bool, progress io.Writer) error {
	args := []string{"delete", id, "--ignore-not-found"}
	if force {
		args = append(args, "--force")
	}
	return c.runWithProgress(ctx, progress, args...)
}

// Logs copies the output of the workspace's container.
func (c *CLI) Logs(ctx context.Context, id string, to io.Writer) error {
	return (&logCollector{progress: to}).run(ctx, c.call(c.Limits.Query, "logs", id))
}

// Layout holds a workspace's user and folders.
type Layout struct {
	// User and Dir are inside the container.
	User, Dir string
	// Project is the folder in which `devpod up` looks for devcontainer.json. For
	// a URL, that is DevPod's own clone, or "" if that is on another machine.
	Project string
}

// Layout reads the result that DevPod saved at the last `up`, which no command
// prints. Where there is none, it gives DevPod's defaults.
func (c *CLI) Layout(record Record) Layout {
	var result struct {
		MergedConfig        struct{ RemoteUser string }
		SubstitutionContext struct{ ContainerWorkspaceFolder, LocalWorkspaceFolder string }
		ContainerDetails    struct {
			Config struct {
				Labels struct {
					User string `json:"devpod.user"`
				}
			}
		}
	}
	if saved, err := os.Open(filepath.Join(c.Home, "contexts", record.Context, "workspaces", record.ID, "workspace_result.json")); err == nil {
		defer saved.Close()
		_ = json.NewDecoder(io.LimitReader(saved, program.MaxOutput)).Decode(&result)
	}
	layout := Layout{
		User:    cmp.Or(result.MergedConfig.RemoteUser, result.ContainerDetails.Config.Labels.User, "root"),
		Dir:     cmp.Or(result.SubstitutionContext.ContainerWorkspaceFolder, "/workspaces/"+record.ID),
		Project: record.Source.LocalFolder,
	}
	content := result.SubstitutionContext.LocalWorkspaceFolder
	if _, err := os.Stat(content); layout.Project == "" && !errors.Is(err, fs.ErrNotExist) {
		layout.Project = filepath.Join(content, record.Source.GitSubDir)
	}
	return layout
}
