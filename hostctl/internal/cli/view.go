package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
)

// view is a report, with the commands that a person runs next.
type view struct {
	workspace.Report
	// Command starts the stdio bridge.
	Command []string `json:"command"`
	Fetch   string   `json:"fetch,omitempty"`
	Editor  string   `json:"editor,omitempty"`
	Warning string   `json:"warning,omitempty"`
}

func (a *app) describe(report workspace.Report, ide string) (view, error) {
	hostctl, err := a.selfFor(report.Workspace)
	if err != nil {
		return view{}, err
	}
	v := view{Report: report, Command: append(slices.Clip(hostctl), "mcp", report.Name), Editor: report.EditorLine(ide)}
	if report.Cloned || report.Remote {
		// The fetch runs `git upload-pack` in the container, because git must not open the clone on
		// the host. The remote user may not own the clone, and git checks one of these two paths,
		// depending on its version.
		safe := "safe.directory=" + report.ProjectDir
		serve := contract.ShellLine(append(hostctl, "exec", report.Name, "--", "git", "-c", safe, "-c", safe+"/.git", "upload-pack"))
		v.Fetch = contract.ShellLine([]string{"git", "fetch", "--upload-pack=" + serve, report.ProjectDir, "refs/heads/*:refs/remotes/" + report.Name + "/*"})
	}
	if report.Cloned {
		v.Warning = "Do not run git in the clone on this machine, or open it in an editor that does: the agent can change its hooks and settings. Use `hostctl diff` and `hostctl take`."
	}
	return v, nil
}

// selfFor returns the command that runs hostctl so that it finds a workspace
// from any directory, and without this shell's PATH or variables.
func (a *app) selfFor(w workspace.Workspace) ([]string, error) {
	path, err := self()
	engine := flagIfSet("docker-host", os.Getenv("DOCKER_HOST"))
	if engine == nil {
		engine = flagIfSet("docker-context", os.Getenv("DOCKER_CONTEXT"))
	}
	var data string
	if err == nil && a.environment.DataDir+os.Getenv("XDG_DATA_HOME") != "" {
		data, err = a.dataDir()
	}
	var kubectl []string
	if w.Cluster != (workspace.Cluster{}) {
		kubectl = flagIfSet("kubectl", a.devpod.Kubectl)
	}
	return slices.Concat([]string{path}, engine, flagIfSet("data-dir", data), a.backendFlags[w.Backend], kubectl), err
}

func (a *app) showReady(report workspace.Report, ide string) error {
	v, err := a.describe(report, ide)
	if err != nil {
		return err
	}
	return show(a, v, func(out io.Writer) {
		limit := ""
		if v.MemoryLimit > 0 {
			limit = ", with " + size(v.MemoryLimit) + " of memory"
		}
		fmt.Fprintf(out, "%s is ready at %s%s.\n", v.Name, program.Printable(strings.Join(v.Agent.Roots, ", ")), limit)
		if !v.Agent.Shell {
			fmt.Fprintf(out, "The shell is off, so clients cannot run commands. `hostctl up %s --shell` turns it on.\n", v.Name)
		}
		printAllowlist(out, v.Workspace)
		connection := contract.Connection{Name: contract.ServerName(v.Name), Command: v.Command}
		if slices.Contains(v.Agent.ToolSets, contract.CodingTools) {
			connection = connection.WithTools(contract.CodingTools)
		}
		claude, _ := contract.ClaudeCode.Snippet(connection) // This fails only for an unknown client.
		fmt.Fprintf(out, "\nConnect Claude Code:\n  %s\nOther clients:\n  hostctl config CLIENT %s\n", claude.Text, v.Name)
		if v.Editor != "" {
			fmt.Fprintf(out, "Open it:\n  %s\n", v.Editor)
		}
	})
}

func (v view) printStatus(out io.Writer) {
	agent := agentState(v.Report)
	if v.Agent != nil && v.Agent.Running {
		shell := "off"
		if v.Agent.Shell {
			shell = "on"
		}
		agent = fmt.Sprintf("running, version %s, mode %s, shell %s", v.Agent.Version, v.Agent.Mode, shell)
	}
	clone := ""
	if v.Cloned {
		clone = v.Folder
	}
	work := ""
	if v.Work != nil {
		if work = describeCounts(v.Work.Commits, v.Work.ChangedFiles); v.State != workspace.Running {
			work += " (counted " + ago(v.Work.CountedAt) + ")"
		}
	}
	printTable(out, slices.DeleteFunc([][]string{
		{"Name", v.Name}, {"State", string(v.State)}, {"Agent", agent}, {"Memory", memory(v.Report)},
		{"Backend", backendAndProvider(v.Report)}, {"Source", v.Source}, {"Branch", v.Branch},
		{"Work", work}, {"Last activity", ago(v.LastActivity)}, {"Clone", clone}, {"Warning", v.Warning},
		{"Network", networkState(v.Workspace)}, {"Context", v.Cluster.Context}, {"Namespace", v.Cluster.Namespace},
		{"Container", v.Container}, {"Folder", v.Dir}, {"User", v.User}, {"Problem", v.Problem}, {"Fetch", v.Fetch},
	}, func(row []string) bool { return row[1] == "" || row[1] == none }))
}

func (a *app) printList(out io.Writer, reports []workspace.Report, withHeading bool) {
	if len(reports) == 0 {
		fmt.Fprintln(a.log, "There are no workspaces. `hostctl up` makes one for the current folder.")
		return
	}
	rows := [][]string{{"NAME", "STATE", "AGENT", "MEMORY", "BACKEND", "SOURCE", "COMMITS", "FILES", "ACTIVE"}}
	for _, r := range reports {
		source := r.Source
		if r.Branch != "" {
			source += " (" + r.Branch + ")"
		}
		commits, files := none, none
		if r.Work != nil {
			commits, files = strconv.Itoa(r.Work.Commits), strconv.Itoa(r.Work.ChangedFiles)
		}
		rows = append(rows, []string{
			r.Name, string(r.State), agentState(r), memory(r), backendAndProvider(r), cmp.Or(source, none), commits, files, age(r.LastActivity),
		})
	}
	if !withHeading {
		rows = rows[1:]
	}
	printTable(out, rows)
	for _, r := range reports {
		if r.Problem != "" {
			fmt.Fprintf(a.log, "%s: %s\n", r.Name, program.Printable(r.Problem))
		}
	}
}

// none fills an empty cell, so that every row has the same number of fields for cut or awk.
const none = "-"

func agentState(r workspace.Report) string {
	switch {
	case r.State != workspace.Running:
		return none
	case r.Agent == nil && r.Problem != "":
		return "unknown"
	case r.Agent == nil:
		return "absent"
	case r.Agent.Running:
		return "running"
	}
	return "stopped"
}

// age says how long ago a time was in one word, such as 5m, so that it fills one field of a row.
func age(when time.Time) string {
	const day = 24 * time.Hour
	switch elapsed := max(time.Since(when), 0); {
	case when.IsZero():
		return none
	case elapsed < time.Minute:
		return fmt.Sprintf("%ds", elapsed/time.Second)
	case elapsed < time.Hour:
		return fmt.Sprintf("%dm", elapsed/time.Minute)
	case elapsed < 2*day:
		return fmt.Sprintf("%dh", elapsed/time.Hour)
	default:
		return fmt.Sprintf("%dd", elapsed/day)
	}
}

func ago(when time.Time) string {
	if when.IsZero() {
		return none
	}
	return age(when) + " ago"
}

func size(bytes int64) string { return units.BytesSize(float64(bytes)) }

func memory(r workspace.Report) string {
	used, limit := none, "unlimited"
	if r.Container == "" || (r.Remote && r.State != workspace.Running) {
		return none
	}
	if r.MemoryUsed > 0 {
		used = size(r.MemoryUsed)
	}
	if r.MemoryLimit > 0 {
		limit = size(r.MemoryLimit)
	}
	return used + "/" + limit
}

func backendAndProvider(r workspace.Report) string {
	return strings.TrimSuffix(r.Backend+"/"+r.Provider, "/")
}

func describeCounts(commits, files int) string {
	return plural(commits, "commit") + ", " + plural(files, "changed file")
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
