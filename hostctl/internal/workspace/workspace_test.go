package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/hostctl/internal/workspace/workspacetest"
	"bulkhead/internal/fault"
)

var (
	quiet   = workspace.Console{Progress: io.Discard}
	errDown = fault.New(program.Unavailable, "it is down").Next("Start it.")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFault(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if fault.CodeOf(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func find(t *testing.T, host *workspace.Host, name string) workspace.Workspace {
	t.Helper()
	w, err := host.Find(t.Context(), name)
	must(t, err)
	return w
}

func projectWithConfig(t *testing.T, config string) string {
	t.Helper()
	folder := workspacetest.Folder(t, "app")
	must(t, os.WriteFile(filepath.Join(folder, ".devcontainer.json"), []byte(config), 0o644))
	return folder
}

func repository(t *testing.T) string {
	t.Helper()
	folder := workspacetest.Folder(t, "repo")
	must(t, exec.Command("git", "init", folder).Run())
	return folder
}

func TestARequestGoesToTheBackendThatCanMeetIt(t *testing.T) {
	for name, c := range map[string]struct {
		request workspace.Request
		config  bool
		want    string
	}{
		"the default":                         {want: "local"},
		"by name":                             {request: workspace.Request{Backend: "cloud"}, want: "cloud"},
		"by provider":                         {request: workspace.Request{Provider: "far"}, want: "cloud"},
		"a file that the default cannot use":  {config: true, want: "cloud"},
		"an image in place of that file":      {request: workspace.Request{Image: "debian"}, config: true, want: "local"},
		"that file, and the default by name":  {request: workspace.Request{Backend: "local"}, config: true, want: "needs the devcontainer CLI"},
		"a provider, and the default by name": {request: workspace.Request{Backend: "local", Provider: "far"}, want: "a provider belongs to CLOUD"},
		"an unknown name":                     {request: workspace.Request{Backend: "other"}, want: "Use local or cloud"},
	} {
		local, cloud := workspacetest.New("local"), workspacetest.New("cloud")
		local.BuildsConfigs, cloud.HasProviders = false, true
		c.request.Console, c.request.Source = quiet, workspacetest.Folder(t, "app")
		if c.config {
			c.request.Source = projectWithConfig(t, "{}")
		}
		report, err := workspacetest.Host(t, local, cloud).Create(t.Context(), c.request)
		if (err == nil && report.Backend != c.want) || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v; want %q", name, report.Backend, err, c.want)
		}
	}
}

func TestUpReusesAWorkspaceAndRefusesWhatItCannotChange(t *testing.T) {
	host := workspacetest.Host(t, workspacetest.New("local"))
	request := workspace.Request{Console: quiet, Source: workspacetest.Folder(t, "My App"), Image: "debian"}
	made, err := host.Create(t.Context(), request)
	must(t, err)
	_, err = host.Stop(t.Context(), made.Workspace, quiet)
	must(t, err)

	_, err = host.Create(t.Context(), request)
	wantFault(t, err, clone.Exists, "already has the workspace my-app")
	request.Resources.Memory = 1 << 30
	again, err := host.Up(t.Context(), request)
	if err != nil || again.Name != "my-app" || again.State != workspace.Running || again.MemoryLimit != 1<<30 {
		t.Errorf("got %+v, %v", again, err)
	}
	request.Image = "alpine"
	_, err = host.Up(t.Context(), request)
	wantFault(t, err, clone.Exists, "not made with --image alpine")
}

func TestAnInterruptedCreationLeavesNoWorkspaceCloneOrLock(t *testing.T) {
	backend := workspacetest.New("local")
	host := workspacetest.Host(t, backend)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	backend.OnCreate = func(ctx context.Context) error {
		interrupt()
		return ctx.Err()
	}
	if _, err := host.Create(ctx, workspace.Request{Console: quiet, Source: repository(t), Branch: "work"}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(host.LockDir), "*", "*"))
	if left := slices.Concat(files, host.Names(t.Context())); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestNoBackendSeesAFileThatIsNotTrusted(t *testing.T) {
	backend := workspacetest.New("local")
	host := workspacetest.Host(t, backend)
	request := workspace.Request{Console: quiet, Source: projectWithConfig(t, `{"privileged": true}`)}
	backend.OnCreate = func(context.Context) error { return errDown }
	_, err := host.Create(t.Context(), request)
	wantFault(t, err, trust.Untrusted, "privileged")

	request.Ask = func(string, []trust.Finding) bool { return true }
	_, err = host.Create(t.Context(), request)
	wantFault(t, err, program.Unavailable, "it is down")
}

func TestFoldersOfOneNameGetNamesThatLast(t *testing.T) {
	backend := workspacetest.New("local")
	host := workspacetest.Host(t, backend)
	first := backend.Add(workspace.Workspace{Folder: "/a/api"})
	backend.Add(workspace.Workspace{Folder: "/b/api"})
	names := host.Names(t.Context())
	if len(names) != 2 || names[0] == names[1] || slices.Contains(names, "api") {
		t.Fatalf("got %q", names)
	}
	second := names[slices.IndexFunc(names, func(name string) bool { return find(t, host, name).Folder == "/b/api" })]

	must(t, first.Remove(t.Context(), false, quiet))
	if w := find(t, host, second); w.Name != "api" || w.Folder != "/b/api" {
		t.Errorf("alone, %s finds %+v", second, w)
	}
}

func TestABackendThatIsDownIsNeverTakenForAnEmptyOne(t *testing.T) {
	local, cloud := workspacetest.New("local"), workspacetest.New("cloud")
	host := workspacetest.Host(t, local, cloud)
	_, err := host.Find(t.Context(), "app")
	wantFault(t, err, fault.NotFound, `no workspace named "app"`)

	local.ListErr = errDown
	_, err = host.Find(t.Context(), "app")
	wantFault(t, err, program.Unavailable, `in CLOUD there is no workspace named "app", and it is down`)
	_, err = host.Create(t.Context(), workspace.Request{Console: quiet, Source: t.TempDir()})
	wantFault(t, err, program.Unavailable, "it is down")
	var warnings strings.Builder
	if _, err := host.List(t.Context(), workspace.Console{Progress: &warnings}); err != nil || !strings.Contains(warnings.String(), "may be incomplete") {
		t.Errorf("got %v, and the warnings %q", err, &warnings)
	}

	cloud.NotInstalled = errors.New("it is not installed")
	_, err = host.List(t.Context(), quiet)
	wantFault(t, err, program.Unavailable, "it is down")
}

func TestRefreshFindsARebuiltContainerByItsFolder(t *testing.T) {
	backend := workspacetest.New("local")
	host := workspacetest.Host(t, backend)
	details := workspace.Details{KnownByFolder: true}
	old := backend.Add(workspace.Workspace{Name: "named", Folder: "/code/app", Details: details})
	w := find(t, host, "named")
	must(t, old.Remove(t.Context(), false, quiet))
	backend.Add(workspace.Workspace{Folder: "/code/app", Details: details})

	if rebuilt, err := host.Refresh(t.Context(), w); err != nil || rebuilt.Name != "app" {
		t.Errorf("got %+v, %v", rebuilt, err)
	}
}

func TestDeleteRefusesToLoseWorkAndLeavesTheWorkspaceStopped(t *testing.T) {
	for lost, git := range map[string]struct {
		stdout string
		code   int
	}{
		"draft.txt":            {stdout: "?? draft.txt\n--\n"},
		"unpushed commits":     {stdout: "--\n--\n1a2b Work\n"},
		"could not be checked": {code: 1},
	} {
		backend := workspacetest.New("cloud")
		host := workspacetest.Host(t, backend)
		backend.Add(workspace.Workspace{Name: "app", State: workspace.Stopped, Details: workspace.Details{OwnsFiles: true}}).OnRun = workspacetest.Prints(git.stdout, git.code)

		_, err := host.Delete(t.Context(), find(t, host, "app"), false, quiet)
		wantFault(t, err, workspace.UnsavedWork, lost)
		if state := find(t, host, "app").State; state != workspace.Stopped {
			t.Errorf("%s: it is %s", lost, state)
		}
		deletion, err := host.Delete(t.Context(), find(t, host, "app"), true, quiet)
		if err != nil || !strings.Contains(deletion.Lost, lost) || len(host.Names(t.Context())) > 0 {
			t.Errorf("%s: with force, got %+v, %v", lost, deletion, err)
		}
	}
}

func TestACloneGoesWithTheLastWorkspaceThatUsesIt(t *testing.T) {
	backend := workspacetest.New("local")
	host := workspacetest.Host(t, backend)
	made, err := host.Create(t.Context(), workspace.Request{Console: quiet, Source: repository(t), Branch: "work"})
	must(t, err)
	backend.Add(workspace.Workspace{Name: "second", Folder: made.Folder})

	for _, name := range []string{made.Name, "second"} {
		_, err := host.Delete(t.Context(), find(t, host, name), false, quiet)
		must(t, err)
		if _, err := os.Stat(made.Folder); (err == nil) != (name == made.Name) {
			t.Errorf("after deleting %s, the clone gives %v", name, err)
		}
	}
}
