package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/proc/loginenv"
	"bulkhead/internal/fault"
)

// savedEnvFile is the file in the state directory that setenv writes.
const savedEnvFile = "environment.json"

func setenvCommand() *cobra.Command {
	return withSettings(&cobra.Command{
		Use:   "setenv [NAME=VALUE...]",
		Short: "Give later commands these variables, or this terminal's",
		Long: `Give later commands these variables. With no argument, give them this
terminal's whole environment, in place of what was given before.

The feature and hostctl run this to pass on the remoteEnv of devcontainer.json.`,
		Example: "  bulkhead setenv NODE_ENV=test",
		Args:    cobra.ArbitraryArgs,
	}, func(cmd *cobra.Command, settings config.Settings) error {
		vars := cmd.Flags().Args()
		for _, entry := range vars {
			if strings.Index(entry, "=") < 1 {
				return fault.New(fault.InvalidArgument, "%q sets no variable", entry).Next("Write it as NAME=VALUE.")
			}
		}
		replace := len(vars) == 0
		if replace {
			vars = os.Environ()
		}
		dir, err := becomeDaemonUser(settings)
		if err == nil {
			err = dir.Prepare()
		}
		if err != nil {
			return err
		}
		if err := loginenv.Save(dir.Join(savedEnvFile), vars, replace); err != nil {
			return fault.New(fault.Internal, "the variables could not be saved: %w", err).Next("Free some disk space, then try again.")
		}
		return nil
	}, "state-dir")
}
