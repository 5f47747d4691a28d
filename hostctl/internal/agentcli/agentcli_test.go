package agentcli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/fault"
)

// install puts a script in place of a CLI, where npm would, and first on the PATH. For arguments
// other than --version and --help it runs otherwise.
func install(t *testing.T, cli CLI, dir, version, help, otherwise string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for a CLI is a shell script")
	}
	dir = filepath.Join(dir, "node_modules", cli.npmPackage)
	script := fmt.Sprintf("#!/bin/sh\ncase $1 in --version) echo '%s';; --help) echo '%s';; *) %s;; esac\n", version, help, otherwise)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, cli.Name), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if fault.CodeOf(err) != CannotLockDown || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

// Each case replaces the CLI in one place and shares one cache, as upgrades do.
func TestAVersionThatCannotBeLockedDownIsRefusedByName(t *testing.T) {
	for _, cli := range All() {
		dir, cache := t.TempDir(), t.TempDir()
		find := func(version, help string) error {
			install(t, cli, dir, version, help, "exit 1")
			_, err := cli.Find(t.Context(), time.Minute, cache)
			return err
		}
		all := strings.Join(cli.switches, ", ")
		for _, version := range []string{cli.Tested, "tool 10.0.0 (next)"} {
			if err := find(version, all); err != nil {
				t.Error(err)
			}
		}
		wantRefusal(t, find("0.9.999", all), cli.Title+" 0.9.999 cannot be locked down: it is older than "+cli.Tested)
		wantRefusal(t, find("nightly", all), `gives its version as "nightly"`)
		for _, flag := range cli.switches {
			wantRefusal(t, find("10.0.0", strings.Replace(all+",", flag+",", flag+"-file,", 1)), cli.Title+" 10.0.0 cannot be locked down: it has no "+flag+".")
		}
	}
}

func TestCodexLosesEveryFeatureThatIsNotKnownToBeHarmless(t *testing.T) {
	const features = `shell_tool stable true\nunified_exec stable true\nview_image stable false\nhooks stable true\nplugins stable true\napps stable true\n` +
		`next_years_tool under development true\nfast_mode stable true\n`
	prepare := func(features string) ([]string, error) {
		cli := codex()
		install(t, cli, t.TempDir(), cli.Tested, strings.Join(cli.switches, " "), `[ "$1" = features ] && printf '`+features+`' || echo []`)
		installed, err := cli.Find(t.Context(), time.Minute, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		call, err := installed.Prepare(t.Context(), Session{Dir: t.TempDir()})
		return call.Args, err
	}
	if args, err := prepare(features); !slices.Contains(args, "--disable=next_years_tool") || slices.Contains(args, "--disable=fast_mode") {
		t.Errorf("got %q, %v", args, err)
	}
	_, err := prepare(strings.Replace(features, "shell_tool stable", "shell_tool removed", 1))
	wantRefusal(t, err, "its feature shell_tool cannot be turned off")
}

func TestOnlyHarmlessFlagsArePassedOn(t *testing.T) {
	for _, cli := range All() {
		if err := cli.CheckArgs([]string{"--model", "small", "--model=small", "a prompt"}); err != nil {
			t.Error(err)
		}
		for _, flag := range []string{"--tools=default", "--settings", "--yolo", "-my", "--config", "-csandbox_mode=x", "--adminPolicy", "--add-dir", "-s", "--"} {
			if err := cli.CheckArgs([]string{"--model", flag}); fault.CodeOf(err) != fault.InvalidArgument {
				t.Errorf("%s %s: got %v", cli.Name, flag, err)
			}
		}
	}
}

func TestProjectInstructionsFollowImportsWithinLimits(t *testing.T) {
	instructions := func(read func(path string) string) string {
		text, err := claudeCode().ProjectInstructions(t.Context(), func(_ context.Context, path string) (string, error) { return read(path), nil })
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	files := map[string]string{"GEMINI.md": "gemini", "AGENTS.md": "@docs/a.md\r\n@missing.md", "docs/a.md": "@b.md\n@../AGENTS.md", "docs/b.md": "last"}
	want := "\n# The project's AGENTS.md\n\n" + files["AGENTS.md"] + "\n\n# The project's docs/a.md\n\n" + files["docs/a.md"] + "\n\n# The project's docs/b.md\n\nlast\n"
	if got := instructions(func(path string) string { return files[path] }); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if endless := instructions(func(path string) string { return "@x" + path }); !strings.Contains(endless, "Read them yourself") {
		t.Errorf("got %q", endless)
	}
}
