package backend

import (
	"testing"

	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/workspace"
)

func TestAWindowsLabelIsReadAsThisDistributionsPath(t *testing.T) {
	t.Setenv("WSL_DISTRO_NAME", "Ubuntu-24.04")
	for label, want := range map[string]string{
		`\\wsl.localhost\Ubuntu-24.04\home\me\app`: "/home/me/app",
		`\\wsl$\ubuntu-24.04\home\me\app`:          "/home/me/app",
		`c:\code\app`:                              "/mnt/c/code/app",
		`\\wsl.localhost\Debian\home\me\app`:       `\\wsl.localhost\Debian\home\me\app`,
		"/home/me/app":                             "/home/me/app",
	} {
		if got := labelledPath(label); got != want || workspace.NameForFolder(got) != "app" {
			t.Errorf("%s: got %q, named %q; want %q", label, got, workspace.NameForFolder(got), want)
		}
	}
}

func TestAFolderIsFoundThroughItsNearestMount(t *testing.T) {
	mounts := []docker.Mount{
		{Volume: "state", Target: "/var/lib/bulkhead"},
		{Source: "/code", Target: "/workspaces"},
		{Source: "/host_mnt/code/mono", Target: "/src"},
		{Source: "/backup/code/api", Target: "/backup"},
		{Source: "/run/desktop/mnt/host/c/app", Target: "/windows"},
		{Source: "/run/desktop/mnt/host/wsl/docker-desktop-bind-mounts/Ubuntu/fd865ce82eb8c9dba0930d156ccb4a9cff9e48e6000115cc89a29b6d66d8a36b", Target: "/wsl"},
	}
	for folder, want := range map[string]string{
		"/code/mono": "/src", "/code/mono/web/app": "/src/web/app", "/code/api": "/workspaces/api", "/other": "", "": "",
		`C:\app`: "/windows", "/mnt/c/app": "/windows", "/home/me/app": "/wsl", `\\wsl.localhost\Ubuntu\home\me\app\web`: "/wsl/web",
	} {
		if got := mountedAt(folder, mounts); got != want {
			t.Errorf("%q: got %q, want %q", folder, got, want)
		}
	}
}
