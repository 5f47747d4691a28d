package workspace

import (
	"strings"
	"testing"

	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
)

func TestAnyFolderGivesAValidName(t *testing.T) {
	for folder, want := range map[string]string{
		"My App":                        "my-app",
		"--rf":                          "rf",
		"проект":                        "workspace",
		strings.Repeat("a", 40) + ".io": strings.Repeat("a", 40),
	} {
		if got := slug(folder); got != want || checkName(tagged(got, folder)) != nil {
			t.Errorf("%q: got %q, want %q", folder, got, want)
		}
	}
}

func TestOtherToolsContainersOfOneNameAreToldApartForGood(t *testing.T) {
	of := func(folder string) docker.Container {
		return docker.Container{Labels: map[string]string{devcontainer.FolderLabel: folder}}
	}
	both := (&Host{}).complete(t.Context(), inventory{containers: []docker.Container{of("/a/api"), of("/b/api"), {Name: "database"}}}).workspaces
	if len(both) != 2 || both[0].Name == both[1].Name || both[0].Name == "api" || both[1].Name == "api" {
		t.Fatalf("got %+v", both)
	}
	alone := (&Host{}).complete(t.Context(), inventory{containers: []docker.Container{of(both[1].Folder)}}).workspaces[0]
	if alone.Name != "api" || alone.alias() != both[1].Name {
		t.Errorf("alone it is %s, also %s; beside its twin it was %s", alone.Name, alone.alias(), both[1].Name)
	}
}
