package devcontainer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// CLI is the reference devcontainer command.
type CLI struct {
	Path string
	// Env makes its docker command use hostctl's engine.
	Env    []string
	Limits program.Limits
}

// Missing returns the error for a devcontainer.json that no installed tool can build.
func Missing(path string) error {
	return fault.New(program.Unavailable, "%s needs the devcontainer CLI or DevPod, and neither is on PATH", path).
		Next("Run `npm install -g @devcontainers/cli`, or ignore the file with --image.")
}

// run gives the CLI a copy of the configuration. The CLI then acts on the bytes that were
// checked, even if the project's file has changed since.
func (c *CLI) run(ctx context.Context, config *Config, call program.Call) (stdout []byte, code int, err error) {
	dir, err := os.MkdirTemp("", "hostctl-")
	if err != nil {
		return nil, 0, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is in the system's temporary folder.
	copied := filepath.Join(dir, "devcontainer.json")
	if err := os.WriteFile(copied, config.text, 0o600); err != nil {
		return nil, 0, err
	}
	var output program.Buffer
	call.Path, call.Stdout, call.Limit = c.Path, &output, c.Limits.Build
	call.Env = append(call.Env, c.Env...)
	call.Args = append(call.Args, "--workspace-folder="+config.Folder, "--config="+config.Path, "--override-config="+copied)
	code, err = program.Run(ctx, call)
	stdout, tooLarge := output.Bytes("the devcontainer CLI")
	return stdout, code, cmp.Or(err, tooLarge)
}

// folderOnlyFlag makes the CLI mount only the project's folder. Otherwise it runs git there,
// and mounts the whole repository.
const folderOnlyFlag = "--mount-workspace-git-root=false"

// UpOptions is what Up needs besides the configuration.
type UpOptions struct {
	// IDLabels, if set, are the labels by which the CLI finds or marks the
	// container, in place of its own two. They change ${devcontainerId}.
	IDLabels []string
	// Project overrides the name of the Compose project.
	Project string
	// Existing makes it an error if the container has to be made.
	Existing bool
	// FolderOnly keeps the CLI from mounting the repository around the folder.
	FolderOnly bool
	// SkipHooks leaves the lifecycle hooks for a later Up.
	SkipHooks bool
	// HookEnv has further variables for the hooks, as NAME=value.
	HookEnv []string
}

// Up builds and starts the container and runs its hooks, with its log on
// progress. It returns the container's id.
func (c *CLI) Up(ctx context.Context, config *Config, options UpOptions, progress io.Writer) (string, error) {
	// The log holds the output of the project's hooks. Filtering it also gives the
	// CLI a pipe, so the `docker run` that it leaves behind cannot hold our terminal.
	call := program.Call{Args: []string{"up", "--skip-post-attach"}, Stderr: program.WithoutControls(progress)}
	// An existing lockfile is used, but a project that has none does not get one. The flag is left
	// out if there are no features, because an older CLI does not know it.
	if _, err := os.Stat(strings.TrimSuffix(config.Path, ".json") + "-lock.json"); err != nil && config.hasFeatures() {
		call.Args = append(call.Args, "--no-lockfile")
	}
	for _, label := range options.IDLabels {
		call.Args = append(call.Args, "--id-label="+label)
	}
	if options.Project != "" {
		call.Env = []string{"COMPOSE_PROJECT_NAME=" + options.Project}
	}
	if options.Existing {
		call.Args = append(call.Args, "--expect-existing-container")
	}
	if options.FolderOnly {
		call.Args = append(call.Args, folderOnlyFlag)
	}
	if options.SkipHooks {
		call.Args = append(call.Args, "--skip-post-create")
	}
	for _, variable := range options.HookEnv {
		call.Args = append(call.Args, "--remote-env="+variable)
	}
	if buildKitOff() {
		call.Args = append(call.Args, "--buildkit=never")
	}
	stdout, _, err := c.run(ctx, config, call)
	if err != nil {
		return "", err
	}
	var result struct{ Outcome, ContainerID, Message, Description string }
	stdout = bytes.TrimSpace(stdout)
	if json.Unmarshal(stdout[bytes.LastIndexByte(stdout, '\n')+1:], &result) != nil {
		// The CLI prints no result if it does not know one of the flags.
		return "", fault.New(program.Failed, "`devcontainer up` gave no result").
			Next("Read its log, and check that `devcontainer --version` is %s or later.", oldestCLI)
	}
	if result.Outcome != "success" {
		cause := fmt.Sprintf("%.300s", strings.TrimSpace(result.Description+" "+result.Message))
		return "", fault.New(program.Failed, "`devcontainer up` failed: %s", strings.TrimRight(cause, ".")).
			Next("Its log has the details; correct %s and try again.", config.Path)
	}
	return result.ContainerID, nil
}

// oldestCLI is the first release that knows --no-lockfile.
const oldestCLI = "0.87"

func buildKitOff() bool { return os.Getenv("DOCKER_BUILDKIT") == "0" }

// NeedsExclusiveBuild reports whether this build must not run at the same time as another.
// Without BuildKit, the CLI puts every project's features in a temporary image of the same
// name.
func (c *CLI) NeedsExclusiveBuild(ctx context.Context, config *Config) bool {
	if !config.hasFeatures() || buildKitOff() {
		return config.hasFeatures()
	}
	code, err := program.Run(ctx, program.Call{Path: "docker", Args: []string{"buildx", "version"}, Limit: c.Limits.Query})
	return err != nil || code != 0
}
