package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/cover"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/app/tools"
	"bulkhead/agent/internal/observe/doctor"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := withSettings(&cobra.Command{
		Use:   "doctor",
		Short: "Try each protection on this kernel and this mount, and say which hold",
		Long: `Try each protection on this kernel and this mount, and say which hold.

Run it with the agent's flags, as its user or, beside a daemon, as root. It exits
with 1 only if commands could not run at all.`,
		Example: "  bulkhead doctor --shell --strict\n  bulkhead doctor --sandbox require    fail where there is no sandbox",
	}, func(cmd *cobra.Command, settings config.Settings) error {
		// The checks run as the daemon's user, because the results for root would differ.
		if dir, shared := sharedStateDir(settings); shared && daemon.Running(dir) {
			if _, err := becomeDaemonUser(settings); err != nil {
				return err
			}
		}
		settings.Checkpoints = false // The doctor's test commands must not appear in the undo history.
		return withAgent(cmd, settings, unsavedMode, func(ctx context.Context, a *agent) error {
			report := doctor.Run(ctx, doctor.Agent{
				Roots: a.roots, Sandbox: a.sandbox, Runner: a.runner, Guard: a.guard, State: string(a.state), Shell: settings.Shell,
				FindSecrets: a.strict.Refresh, Names: tools.Names(),
			})
			report.Checks = append(report.Checks, coverChecks(cmd, settings)...)
			err := printReport(cmd.OutOrStdout(), report, asJSON)
			if err == nil && !report.CommandsRun {
				return exitCode(1)
			}
			return err
		})
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print the report as JSON")
	return cmd
}

// coverChecks says, for each CLI that the container has, whether starting it by its plain name is covered.
func coverChecks(cmd *cobra.Command, settings config.Settings) (checks []doctor.Check) {
	for _, cli := range cover.All() {
		client, cwd, err := coverClientHere(cmd, settings, cli.Name)
		check := doctor.Check{Name: "cover of " + cli.Name}
		_, missing := exec.LookPath(cli.Name)
		installed := cli.Installed(client.Agent)
		if err == nil && installed {
			err = client.Approvals.Check(cli, cwd)
		}
		switch {
		case !installed && missing != nil:
			continue
		case !installed:
			check.Detail = fmt.Sprintf("Plain `%s` runs its own tools outside Bulkhead. See `bulkhead wrap --help`.", cli.Name)
		case err != nil:
			check.Detail = "It is installed, but " + err.Error()
		default:
			check.Holds, check.Detail = true, fmt.Sprintf("The system settings of %s send its tools to the daemon.", cli.Title)
		}
		checks = append(checks, check)
	}
	return checks
}

func printReport(w io.Writer, report doctor.Report, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, check := range report.Checks {
		verdict := "NO"
		if check.Holds {
			verdict = "holds"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", verdict, check.Name, check.Detail)
	}
	for _, section := range []struct {
		title string
		lines []string
	}{{"Commands may write to", slices.Sorted(slices.Values(report.Writable))}, {"Never protected", report.Limits}} {
		if len(section.lines) > 0 {
			fmt.Fprintf(table, "\n%s:\n", section.title)
		}
		for _, line := range section.lines {
			fmt.Fprintln(table, " ", line)
		}
	}
	return table.Flush()
}
