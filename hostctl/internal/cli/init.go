package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/workspace"
)

// publishedFeature is stamped by the linker in a release whose feature is published.
var publishedFeature string

func (a *app) initCommand() *cobra.Command {
	var setup devcontainer.Setup
	var config string
	cmd := &cobra.Command{
		Use:               "init [DIR]",
		Short:             "Add the feature, its port and a memory limit to a project's devcontainer.json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	cmd.Flags().StringVar(&setup.Feature, "feature", publishedFeature, "Use the feature published at `REF`, and copy nothing in")
	cmd.Flags().StringVar(&setup.Memory, "memory", "4g", "The memory limit's `SIZE`, unless the file has one")
	cmd.Flags().StringVar(&setup.Image, "image", "", "The `IMAGE` for a new file (default "+workspace.DefaultImage+")")
	cmd.Flags().StringVar(&config, "config", "", "The devcontainer.json, as a `PATH` from DIR")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		dir := append(args, ".")[0]
		if setup.Folder, err = clone.Resolve(dir); err != nil {
			return fault.New(fault.InvalidArgument, "%q is not a folder", dir).Next("Give the project's folder.")
		}
		setup.Image = cmp.Or(setup.Image, a.environment.Image, workspace.DefaultImage)
		limit, err := parseMemory(cmp.Or(setup.Memory, "0"))
		if err = cmp.Or(err, docker.CheckImageName(setup.Image)); err != nil {
			return err
		}
		if setup.Memory = fmt.Sprintf("%dm", limit>>20); limit%(1<<30) == 0 {
			setup.Memory = fmt.Sprintf("%dg", limit>>30)
		}
		bundle, err := a.bundle()
		if setup.FeatureDir = bundle.Feature(); config != "" {
			setup.Path = filepath.Join(setup.Folder, config)
		} else if err == nil {
			setup.Path, err = devcontainer.Find(setup.Folder)
		}
		if err != nil {
			return err
		}
		outcome, err := devcontainer.Init(setup)
		if err != nil {
			return err
		}
		return show(a, outcome, func(out io.Writer) { printOutcome(out, outcome) })
	}
	return cmd
}

func printOutcome(out io.Writer, outcome devcontainer.Outcome) {
	if len(outcome.Changes) == 0 {
		fmt.Fprintf(out, "%s already has all it needs.\n", outcome.Path)
	} else {
		fmt.Fprintf(out, "%s:\n", outcome.Path)
	}
	for _, change := range outcome.Changes {
		fmt.Fprintln(out, " ", change)
	}
	for _, notice := range outcome.Notices {
		fmt.Fprintln(out, notice)
	}
	fmt.Fprintln(out, "Run `hostctl up` there, or reopen the folder in its container.")
}
