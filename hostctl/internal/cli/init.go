package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// publishedFeature is stamped by the linker in a release whose feature is published.
var publishedFeature string

func (a *app) initCommand() *cobra.Command {
	var setup devcontainer.Setup
	var config, memory string
	cmd := &cobra.Command{
		Use:               "init [DIR]",
		Short:             "Add the feature, its port and a memory limit to a project's devcontainer.json",
		Example:           "  hostctl init --memory 6g",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	cmd.Flags().StringVar(&setup.Feature, "feature", publishedFeature, "Use the feature published at `REF`, and copy nothing in")
	cmd.Flags().StringVar(&memory, "memory", devcontainer.DockerSize(devcontainer.DefaultMemory), "The memory limit's `SIZE`, unless the file has one; a larger hostRequirements.memory raises the default")
	vendor := cmd.Flags().Bool("vendor", false, "Let git track the agent's binaries, so that every clone has them")
	cmd.Flags().StringVar(&setup.Image, "image", "", "The `IMAGE` for a new file (default "+workspace.DefaultImage+")")
	cmd.Flags().StringVar(&config, "config", "", "The devcontainer.json, as a `PATH` from DIR")
	cmd.MarkFlagsMutuallyExclusive("vendor", "feature")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if setup.Folder, err = projectFolder(append(args, ".")[0]); err != nil {
			return err
		}
		if cmd.Flags().Changed("memory") {
			if setup.Memory, err = parseMemory(memory); err != nil {
				return err
			}
		}
		if cmd.Flags().Changed("vendor") {
			setup.Vendor, setup.Feature = vendor, ""
		}
		setup.Image = cmp.Or(setup.Image, a.environment.Image, workspace.DefaultImage)
		if err := workspace.CheckImageName(setup.Image); err != nil {
			return err
		}
		if setup.Path, err = devcontainer.Find(setup.Folder, config); err != nil {
			return err
		}
		bundle, err := a.bundle()
		if err != nil {
			return err
		}
		setup.FeatureDir = bundle.Feature()
		outcome, err := devcontainer.Init(setup)
		if err != nil {
			return err
		}
		return show(a, outcome, func(out io.Writer) { printOutcome(out, outcome) })
	}
	return cmd
}

func projectFolder(dir string) (string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fault.New(fault.InvalidArgument, "%q is not a folder", dir).Next("Give the project's folder.")
	}
	return clone.Resolve(dir)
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
