package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// plainValue hides a value's IsBoolFlag method, for which pflag prints "[=true|false]".
type plainValue struct{ pflag.Value }

// shortenSwitches makes the help of root and its subcommands show a switch as --name alone.
func shortenSwitches(root *cobra.Command) {
	usage := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if _, isSwitch := flag.Value.(interface{ IsBoolFlag() bool }); isSwitch {
				flag.Value = plainValue{flag.Value}
			}
		})
		return usage(cmd)
	})
}
