package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/network"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
)

// runSummary is what `run` prints when the CLI has ended.
type runSummary struct {
	Workspace string `json:"workspace"`
	Branch    string `json:"branch,omitempty"`
	CLI       string `json:"cli"`
	Version   string `json:"cliVersion"`
	ending
	// Work is all that the workspace holds, also from earlier runs. It is nil if it could not be read.
	Work *clone.Review `json:"work"`
	guest.Activity
	Jobs     []guest.Job `json:"runningJobs"`
	Packages []string    `json:"packages"`
	// Denied is what the allowlist denied during this run.
	Denied []network.Denial `json:"denied"`
	// Next are the commands to type next.
	Next []string `json:"next"`
	// Problem says why a part of the summary is missing.
	Problem string `json:"problem,omitempty"`
}

// showSummary prints the summary on standard error, after the CLI's own output, or as JSON on standard output.
func (r *run) showSummary(ctx context.Context, result ending) error {
	s := runSummary{
		Workspace: r.w.Name, Branch: r.w.Branch, CLI: r.cli.Name, Version: r.cli.Version, ending: result,
		Activity: guest.NoActivity(), Jobs: []guest.Job{}, Denied: r.denials(),
	}
	installed, _ := os.ReadFile(r.packageRecord()) // There is no file unless a package was installed.
	s.Packages = strings.Fields(string(installed))
	if err := r.askWorkspace(ctx, &s); err != nil {
		s.Problem = err.Error()
	}
	s.Next = r.nextCommands(s.Work)
	return show(r.app, s, func(io.Writer) { s.print(r.log, r.cli.Title) })
}

func (r *run) nextCommands(work *clone.Review) []string {
	verbs := []string{"run " + r.cli.Name, "delete"}
	switch {
	case work != nil && len(work.Files)+len(work.Commits)+len(work.LeftOut) == 0, r.startErr != nil:
	case r.w.Cloned:
		verbs = append([]string{"diff", "take"}, verbs...)
	default:
		verbs = append([]string{"diff"}, verbs...)
	}
	return describeEach(verbs, func(verb string) string { return "hostctl " + verb + " " + r.w.Name })
}

func (r *run) review(ctx context.Context, w workspace.Workspace) (*clone.Review, error) {
	if r.startErr != nil {
		return nil, r.startErr
	}
	work, err := r.host.Work(ctx, w, r.console(ctx, false))
	if err != nil {
		return nil, err
	}
	defer work.Close()
	review, err := work.Review(ctx, nil)
	if err != nil {
		return nil, err
	}
	return &review, nil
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
	var workErr, activityErr error
	s.Work, workErr = r.review(ctx, w)
	s.Activity, activityErr = inside.ActivityAfter(ctx, r.client)
	client, err := inside.NewClient(ctx, "hostctl run")
	if err == nil {
		defer client.Close()
		s.Jobs, err = client.RunningJobs(ctx)
	}
	return cmp.Or(workErr, activityErr, err)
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
	if work := s.Work; work != nil {
		section("Work", fmt.Sprintf("commits: %d, changed files: %d", len(work.Commits), len(work.Files)))
		section("Commits", describeEach(work.Commits, func(c clone.Commit) string { return fmt.Sprintf("%.7s %s", c.Hash, shorten(c.Subject)) })...)
		section("Files", describeEach(work.Files, func(f clone.File) string { return string(f.Status) + " " + program.Printable(f.Path) })...)
		section("Read first", describeEach(work.Risks, func(r clone.Risk) string { return program.Printable(r.Path) + ": " + r.Reason })...)
		section("Left out", work.LeftOut...)
	}
	section("Commands", fmt.Sprintf("%d run, %d failed", s.Commands, len(s.Failed)))
	section("Failed", describeEach(s.Failed, describeFailure)...)
	section("Guard", describeEach(slices.Sorted(maps.Keys(s.Guard)), func(action string) string {
		return fmt.Sprintf("%s: %d", action, s.Guard[action])
	})...)
	section("Denied", describeEach(s.Denied, describeDenial)...)
	section("Running", describeEach(s.Jobs, func(job guest.Job) string { return job.ID + ": " + shorten(job.Command) })...)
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
	return fmt.Sprintf("%s (%s)", shorten(failed.Command), reason)
}

func describeDenial(d network.Denial) string {
	return fmt.Sprintf("%s (%d): %s", d.Destination, d.Count, cmp.Or(d.Command, d.Reason))
}

// shorten puts the start of a text on one line.
func shorten(text string) string {
	const most = 70
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > most {
		line = append(line[:most-1], '…')
	}
	return program.Printable(string(line))
}
