package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
)

// runSummary is what `run` prints when the CLI has ended.
type runSummary struct {
	Workspace string `json:"workspace"`
	Branch    string `json:"branch,omitempty"`
	CLI       string `json:"cli"`
	Version   string `json:"cliVersion"`
	ending
	guest.Activity
	Jobs     []guest.Job `json:"runningJobs"`
	Packages []string    `json:"packages"`
	// Next are the commands to type next.
	Next []string `json:"next"`
	// Problem says why a part of the summary is missing.
	Problem string `json:"problem,omitempty"`
}

// showSummary prints the summary on standard error, after the CLI's own output, or as JSON on standard output.
func (r *run) showSummary(ctx context.Context, result ending) error {
	s := runSummary{
		Workspace: r.w.Name, Branch: r.w.Branch, CLI: r.cli.Name, Version: r.cli.Version, ending: result,
		Activity: guest.NoActivity(), Jobs: []guest.Job{},
	}
	installed, _ := os.ReadFile(r.packageRecord()) // There is no file unless a package was installed.
	s.Packages = strings.Fields(string(installed))
	if err := r.askWorkspace(ctx, &s); err != nil {
		s.Problem = err.Error()
	}
	s.Next = []string{"hostctl status " + r.w.Name, "hostctl run " + r.cli.Name + " " + r.w.Name, "hostctl delete " + r.w.Name}
	return show(r.app, s, func(io.Writer) { s.print(r.log, r.cli.Title) })
}

func (r *run) askWorkspace(ctx context.Context, s *runSummary) error {
	w, err := r.host.Refresh(ctx, r.w)
	if err != nil {
		return err
	}
	inside, err := w.Inside()
	if err != nil {
		return err
	}
	var activityErr error
	s.Activity, activityErr = inside.ActivityAfter(ctx, r.client)
	client, err := inside.NewClient(ctx, "hostctl run")
	if err == nil {
		defer client.Close()
		s.Jobs, err = client.RunningJobs(ctx)
	}
	return errors.Join(activityErr, err)
}

func (s runSummary) print(out io.Writer, title string) {
	how := map[string]string{"exit": fmt.Sprintf("exited with %d", s.ExitCode), "interrupt": "was interrupted", "max-time": "was stopped by --max-time"}
	took := time.Duration(s.Seconds * float64(time.Second)).Round(time.Second)
	fmt.Fprintf(out, "\n%s %s after %v. The workspace %s stays.\n", title, how[s.EndedBy], took, s.Workspace)

	var rows [][]string
	section := func(name string, lines ...string) {
		const most = 8
		if len(lines) > most {
			lines = append(lines[:most-1:most-1], fmt.Sprintf("and %d more", len(lines)-most+1))
		}
		for _, line := range lines {
			rows, name = append(rows, []string{name, line}), ""
		}
	}
	section("Commands", fmt.Sprintf("%d run, %d failed", s.Commands, len(s.Failed)))
	section("Failed", describeEach(s.Failed, describeFailure)...)
	section("Guard", describeEach(slices.Sorted(maps.Keys(s.Guard)), func(action string) string {
		return fmt.Sprintf("%s: %d", action, s.Guard[action])
	})...)
	section("Running", describeEach(s.Jobs, func(job guest.Job) string { return job.ID + ": " + shortCommand(job.Command) })...)
	if len(s.Packages) > 0 {
		section("Installed", strings.Join(s.Packages, " "))
	}
	if s.Problem != "" {
		section("Problem", s.Problem)
	}
	section("Next", s.Next...)
	printTable(out, rows)
}

func describeEach[T any](items []T, describe func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = describe(item)
	}
	return lines
}

func describeFailure(failed guest.FailedCommand) string {
	reason := failed.EndedBy
	if reason == "exit" && failed.ExitCode != nil {
		reason = fmt.Sprintf("exit %d", *failed.ExitCode)
	}
	if failed.PassedLater {
		reason += ", passed later"
	}
	return fmt.Sprintf("%s (%s)", shortCommand(failed.Command), reason)
}

// shortCommand puts the start of a command on one line.
func shortCommand(command string) string {
	const most = 70
	line := []rune(strings.Join(strings.Fields(command), " "))
	if len(line) > most {
		line = append(line[:most-1], '…')
	}
	return program.Printable(string(line))
}
